//! Brings whole sections into a tree from elsewhere, past its memtable.

use std::sync::Arc;

use super::cache::Cache;
use super::run::RunWriter;
use super::table::{Table, TableWriter};
use super::{Sections, Then, Tree, Versions, list_runs};
use crate::store::Result;

/// A table in the making, of sections that its tree lacks.
pub(in crate::store) struct Graft<'a>(&'a Tree, TableWriter<'a>);

impl<'a> Graft<'a> {
    pub fn onto(tree: &'a Tree) -> Result<Self> {
        Ok(Self(tree, TableWriter::create(&tree.shelf)?))
    }

    pub fn add_run(
        &mut self,
        section: &[u8],
        fill: impl FnOnce(&mut RunWriter) -> Result<()>,
    ) -> Result<()> {
        self.1.add_run(section, fill)
    }

    pub fn finish(self) -> Result<()> {
        self.0.adopt(self.1)
    }
}

impl Tree {
    /// Adds the wanted sections of a tree that has nothing in memory. This one must lack them.
    /// Their runs are copied byte for byte, unless the versions after some block are to go.
    pub fn copy_sections(
        &self,
        source: &Self,
        is_wanted: impl Fn(&[u8]) -> bool,
        through: Option<u64>,
    ) -> Result<()> {
        let Some(last) = through else {
            let tables = source.tables.lock().live.clone();
            return tables.iter().try_for_each(|table| {
                let mut writer = TableWriter::create(&self.shelf)?;
                let mut runs = table.runs.iter().filter(|(section, _)| is_wanted(section));
                runs.try_for_each(|(section, run)| writer.copy_run(section, run))?;
                self.adopt(writer)
            });
        };
        let mut writer = TableWriter::create(&self.shelf)?;
        for section in source.sections().iter().filter(|section| is_wanted(section)) {
            let mut records = source.records(section, &[], None, Versions::All)?;
            writer.add_run(section, |run| {
                while let Some(record) = records.next()? {
                    if record.version.block <= last {
                        run.push(record)?;
                    }
                }
                Ok(())
            })?;
        }
        self.adopt(writer)
    }

    /// Makes an empty tree the same as `source`. A table never changes, so the two share their
    /// files where the file system has hard links.
    pub fn share_tables(&self, source: &Self) -> Result<()> {
        let tables = source.tables.lock().live.clone();
        let linked = tables.iter().map(|table| table.link(&source.shelf, &self.shelf));
        match linked.collect::<Option<Vec<_>>>() {
            Some(tables) => tables.into_iter().for_each(|table| self.push(table)),
            None => self.copy_sections(source, |_| true, None)?,
        }
        Ok(())
    }

    /// Makes the tables of `source` its oldest, by hard links where the file system has them.
    pub fn link_below(&self, source: &Self) -> Result<()> {
        let (theirs, mut older) = (source.tables.lock().live.clone(), Vec::new());
        for table in theirs {
            if let Some(linked) = table.link(&source.shelf, &self.shelf) {
                older.push(linked);
                continue;
            }
            let mut writer = TableWriter::create(&self.shelf)?;
            table.runs.iter().try_for_each(|(section, run)| writer.copy_run(section, run))?;
            older.extend(writer.finish_unless_empty()?);
        }
        let mut tables = self.tables.lock();
        tables.merge = None;
        tables.live.splice(..0, older.into_iter().map(Arc::new));
        self.relist(&mut self.sections.write(), &tables.live);
        Ok(())
    }

    pub fn drop_sections(&self, is_unwanted: impl Fn(&[u8]) -> bool) -> Result<()> {
        self.flush(Then::Closing)?;
        let tables = &mut *self.tables.lock();
        tables.merge = None;
        for table in std::mem::take(&mut tables.live) {
            match table.without(&is_unwanted) {
                rest if rest.runs.len() == table.runs.len() => tables.live.push(table),
                rest if rest.runs.is_empty() => tables.retired.push(table.number),
                rest => tables.live.push(Arc::new(rest)),
            }
        }
        let mut sections = self.sections.write();
        sections.retain(|section, _| !is_unwanted(section));
        self.relist(&mut sections, &tables.live);
        Ok(())
    }

    fn adopt(&self, writer: TableWriter) -> Result<()> {
        writer.finish_unless_empty().map(|table| table.into_iter().for_each(|it| self.push(it)))
    }

    fn push(&self, table: Table) {
        let mut tables = self.tables.lock();
        tables.live.push(Arc::new(table));
        self.relist(&mut self.sections.write(), &tables.live);
    }

    /// For tables whose records have changed without the cache's knowing.
    fn relist(&self, sections: &mut Sections, tables: &[Arc<Table>]) {
        self.cache.iter().for_each(Cache::clear);
        // Some may have gone, and a new section takes the count as its number.
        sections.values_mut().zip(0..).for_each(|(section, number)| section.number = number);
        list_runs(sections, tables);
    }
}
