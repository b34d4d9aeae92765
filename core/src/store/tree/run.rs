//! A run: the sorted records of one section in one table, in groups of pages.
//!
//! Only the list of groups is always in memory. A group's own index and filter are read when first
//! needed, and stay while the budget lasts. So opening is quick, and a run may be of any size.

use std::borrow::Cow;
use std::mem;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use super::fences::Fences;
use super::filter::{self, KeyHash};
use super::page::{PageReader, PageWriter, Place, Record};
use crate::ledger::proto::wire::Reader;
use crate::meters;
use crate::store::Result;
use crate::store::file::{Appender, DataFile, Extent};

/// A page ends with the record that takes it to this size.
const PAGE_BYTES: usize = 4096;
const PAGES_PER_GROUP: usize = 32;

/// The bytes that indexes of groups may still take in memory.
pub(super) type Allowance = Arc<AtomicUsize>;

pub(super) struct Run {
    file: Arc<DataFile>,
    /// Offsets inside a run count from here, so its bytes can be copied to another table.
    pub offset: u64,
    pub groups: Fences,
    resident: Vec<OnceLock<Arc<Group>>>,
    allowance: Allowance,
}

struct Group {
    pages: Fences,
    filter: Box<[u8]>,
}

impl Group {
    fn memory_bytes(&self) -> usize {
        size_of::<Self>() + self.pages.memory_bytes() + self.filter.len()
    }
}

impl Run {
    pub fn new(file: Arc<DataFile>, offset: u64, groups: Fences, allowance: Allowance) -> Self {
        let resident = (0..groups.len()).map(|_| OnceLock::new()).collect();
        Self { file, offset, groups, resident, allowance }
    }

    /// The same run at the end of `out`, unless it is empty.
    pub fn copy_to(&self, out: &mut Appender, allowance: Allowance) -> Result<Option<Self>> {
        let Some(last) = self.groups.len().checked_sub(1) else { return Ok(None) };
        let offset = out.length();
        out.append_from(&self.file, self.offset, self.groups.extent(last).end())?;
        Ok(Some(Self::new(out.file.clone(), offset, self.groups.clone(), allowance)))
    }

    /// A cursor at the first record that is not before `target`, if that is of the same key.
    pub fn find(self: &Arc<Self>, target: Place, hash: KeyHash) -> Result<Option<Cursor>> {
        let Some(number) = self.groups.find(target) else { return Ok(None) };
        let group = self.group(number)?;
        if !filter::may_hold(&group.filter, hash) {
            return Ok(None);
        }
        let cursor = self.enter(number, group.into_owned(), target)?;
        Ok((cursor.record().key == target.key).then_some(cursor))
    }

    /// A cursor at the first record that is not before `target`.
    pub fn seek(self: &Arc<Self>, target: Place) -> Result<Option<Cursor>> {
        let Some(number) = self.groups.find(target) else { return Ok(None) };
        self.enter(number, self.group(number)?.into_owned(), target).map(Some)
    }

    fn enter(self: &Arc<Self>, number: usize, group: Arc<Group>, target: Place) -> Result<Cursor> {
        let page_number = group.pages.find(target).ok_or_else(|| self.file.undecodable())?;
        let mut page = self.page(&group, page_number)?;
        if page.search(target) != Ok(true) {
            return Err(self.file.undecodable());
        }
        let rest = Rest { run: self.clone(), group_number: number, group, page_number };
        Ok(Cursor { page, rest: Some(rest) })
    }

    fn page(&self, group: &Group, number: usize) -> Result<PageReader> {
        let bytes = self.file.read(self.offset, group.pages.extent(number))?;
        PageReader::new(bytes).map_err(|_| self.file.undecodable())
    }

    fn group(&self, number: usize) -> Result<Cow<'_, Arc<Group>>> {
        let resident = self.resident[number].get();
        meters::count(meters::Cache::Indexes, resident.is_some());
        if let Some(group) = resident {
            return Ok(Cow::Borrowed(group));
        }
        let bytes = self.file.read(self.offset, self.groups.extent(number))?;
        let mut reader = Reader(&bytes);
        let pages = Fences::read(&mut reader).ok().filter(|pages| pages.len() > 0);
        let pages = pages.ok_or_else(|| self.file.undecodable())?;
        let group = Arc::new(Group { pages, filter: reader.0.into() });
        // Nothing is evicted: ids are spread evenly, so no group deserves the room more.
        let cost = group.memory_bytes();
        if self.allowance.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(cost)).is_ok()
            && self.resident[number].set(group.clone()).is_err()
        {
            self.allowance.fetch_add(cost, Relaxed);
        }
        Ok(Cow::Owned(group))
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        let groups = self.resident.iter().filter_map(OnceLock::get);
        self.allowance.fetch_add(groups.map(|group| group.memory_bytes()).sum(), Relaxed);
    }
}

/// Stands at a record. Once a move has returned false, it is of no more use.
pub(super) struct Cursor {
    page: PageReader,
    /// `None` for a lone page that was made in memory.
    rest: Option<Rest>,
}

struct Rest {
    run: Arc<Run>,
    group_number: usize,
    group: Arc<Group>,
    page_number: usize,
}

impl Cursor {
    pub fn over(mut page: PageWriter) -> Option<Self> {
        let mut bytes = Vec::new();
        page.finish(&mut bytes);
        let mut page = PageReader::new(bytes).ok()?;
        (page.advance() == Ok(true)).then_some(Self { page, rest: None })
    }

    pub fn record(&self) -> Record<'_> {
        self.page.record()
    }

    pub fn advance(&mut self) -> Result<bool> {
        let Some(rest) = &mut self.rest else { return Ok(self.page.advance() == Ok(true)) };
        while !self.page.advance().map_err(|_| rest.run.file.undecodable())? {
            rest.page_number += 1;
            if rest.page_number == rest.group.pages.len() {
                (rest.group_number, rest.page_number) = (rest.group_number + 1, 0);
                if rest.group_number == rest.run.groups.len() {
                    return Ok(false);
                }
                rest.group = rest.run.group(rest.group_number)?.into_owned();
            }
            self.page = rest.run.page(&rest.group, rest.page_number)?;
        }
        Ok(true)
    }

    /// Moves on, if need be, to a record that is not before `target`, reading no page in between.
    pub fn skip_to(&mut self, target: Place) -> Result<bool> {
        if self.record().place() >= target {
            return Ok(true);
        }
        let Some(rest) = &self.rest else { return Ok(self.page.advance_to(target) == Ok(true)) };
        if rest.group.pages.last_record(rest.page_number) >= target {
            return self.page.advance_to(target).map_err(|_| rest.run.file.undecodable());
        }
        Ok(rest.run.seek(target)?.map(|cursor| *self = cursor).is_some())
    }
}

pub(in crate::store) struct RunWriter<'a> {
    out: &'a mut Appender,
    offset: u64,
    page: PageWriter,
    pages: Fences,
    keys: Vec<KeyHash>,
    groups: Fences,
}

impl<'a> RunWriter<'a> {
    pub fn new(out: &'a mut Appender) -> Self {
        let (page, pages, keys, groups) = Default::default();
        Self { offset: out.length(), out, page, pages, keys, groups }
    }

    /// Records come in order.
    pub fn push(&mut self, record: Record) -> Result<()> {
        if self.page.push(record) {
            self.keys.push(KeyHash::of(record.key));
        }
        if self.page.record_bytes() >= PAGE_BYTES {
            self.end_page()?;
            if self.pages.len() == PAGES_PER_GROUP {
                self.end_group()?;
            }
        }
        Ok(())
    }

    pub(super) fn finish(mut self, allowance: Allowance) -> Result<Run> {
        if self.page.record_bytes() > 0 {
            self.end_page()?;
        }
        if self.pages.len() > 0 {
            self.end_group()?;
        }
        Ok(Run::new(self.out.file.clone(), self.offset, self.groups, allowance))
    }

    fn end_page(&mut self) -> Result<()> {
        let extent = self.out.append(|out| self.page.finish(out))?;
        self.pages.push(self.page.last(), self.relative(extent));
        Ok(())
    }

    fn end_group(&mut self) -> Result<()> {
        let extent = self.out.append(|out| {
            mem::take(&mut self.pages).write(out);
            out.extend_from_slice(&filter::build(&self.keys));
        })?;
        self.keys.clear();
        self.groups.push(self.page.last(), self.relative(extent));
        Ok(())
    }

    fn relative(&self, mut extent: Extent) -> Extent {
        extent.offset -= self.offset;
        extent
    }
}
