//! How Rust types map to protobuf fields, and the macros that declare messages.

use std::collections::BTreeMap;

use super::wire::{self, DecodeError, Reader, Value};

/// How deep messages may nest. It keeps recursion off the end of the stack; real policies and
/// configurations stay under twenty.
const MAX_DEPTH: u32 = 256;

pub(crate) trait Message<'a>: Default {
    /// Takes in one field. An unknown number, or a known one of the wrong wire type, is ignored.
    fn merge_field(&mut self, number: u32, value: Value<'a>, depth: u32)
    -> Result<(), DecodeError>;

    /// Appends the canonical encoding: ascending field numbers, empty scalars left out.
    fn write(&self, out: &mut Vec<u8>);

    #[inline]
    fn merge(&mut self, bytes: &'a [u8], depth: u32) -> Result<(), DecodeError> {
        if depth > MAX_DEPTH {
            return Err(DecodeError::TooDeep);
        }
        let mut reader = Reader(bytes);
        while let Some((number, value)) = reader.field()? {
            self.merge_field(number, value, depth + 1)?;
        }
        Ok(())
    }

    #[inline]
    fn decode(bytes: &'a [u8]) -> Result<Self, DecodeError> {
        let mut message = Self::default();
        message.merge(bytes, 0).map(|()| message)
    }

    fn encode(&self) -> Vec<u8> {
        let mut out = Vec::new();
        self.write(&mut out);
        out
    }
}

/// One value: a scalar, or an embedded message.
pub(crate) trait Element<'a>: Default {
    fn accepts(value: Value<'a>) -> bool;
    /// A scalar is replaced; a message is merged field by field.
    fn absorb(&mut self, value: Value<'a>, depth: u32) -> Result<(), DecodeError>;
    fn put(&self, number: u32, out: &mut Vec<u8>);
}

/// What a message holds under one field number.
pub(crate) trait Field<'a> {
    fn merge_value(&mut self, value: Value<'a>, depth: u32) -> Result<(), DecodeError>;
    fn write_field(&self, number: u32, out: &mut Vec<u8>);
}

macro_rules! scalar {
    ($type:ty, $wire:ident, |$raw:ident| $read:expr, $put:ident, |$own:ident| $write:expr) => {
        impl<'a> Element<'a> for $type {
            #[inline]
            fn accepts(value: Value<'a>) -> bool {
                matches!(value, Value::$wire(_))
            }

            #[inline]
            fn absorb(&mut self, value: Value<'a>, _: u32) -> Result<(), DecodeError> {
                if let Value::$wire($raw) = value {
                    *self = $read;
                }
                Ok(())
            }

            #[inline]
            fn put(&self, number: u32, out: &mut Vec<u8>) {
                let $own = *self;
                wire::$put(out, number, $write);
            }
        }

        impl<'a> Field<'a> for $type {
            #[inline]
            fn merge_value(&mut self, value: Value<'a>, depth: u32) -> Result<(), DecodeError> {
                self.absorb(value, depth)
            }

            #[inline]
            fn write_field(&self, number: u32, out: &mut Vec<u8>) {
                if *self != <$type>::default() {
                    self.put(number, out);
                }
            }
        }
    };
}

scalar!(u64, Varint, |raw| raw, put_varint_field, |own| own);
scalar!(u32, Varint, |raw| raw as u32, put_varint_field, |own| own.into());
scalar!(i64, Varint, |raw| raw as i64, put_varint_field, |own| own as u64);
scalar!(i32, Varint, |raw| raw as i32, put_varint_field, |own| i64::from(own) as u64);
scalar!(bool, Varint, |raw| raw != 0, put_varint_field, |own| own.into());
scalar!(&'a [u8], Bytes, |raw| raw, put_bytes_field, |own| own);
scalar!(&'a str, Bytes, |raw| text(raw)?, put_bytes_field, |own| own.as_bytes());

#[inline]
fn text(bytes: &[u8]) -> Result<&str, DecodeError> {
    str::from_utf8(bytes).map_err(|_| DecodeError::NotUtf8)
}

impl<'a, M: Message<'a>> Element<'a> for M {
    #[inline]
    fn accepts(value: Value<'a>) -> bool {
        matches!(value, Value::Bytes(_))
    }

    #[inline]
    fn absorb(&mut self, value: Value<'a>, depth: u32) -> Result<(), DecodeError> {
        match value {
            Value::Bytes(bytes) => self.merge(bytes, depth),
            _ => Ok(()),
        }
    }

    #[inline]
    fn put(&self, number: u32, out: &mut Vec<u8>) {
        wire::put_nested_field(out, number, |out| self.write(out));
    }
}

/// An embedded message: present and empty differs from absent.
impl<'a, M: Message<'a>> Field<'a> for Option<M> {
    #[inline]
    fn merge_value(&mut self, value: Value<'a>, depth: u32) -> Result<(), DecodeError> {
        if M::accepts(value) { self.get_or_insert_default().absorb(value, depth) } else { Ok(()) }
    }

    fn write_field(&self, number: u32, out: &mut Vec<u8>) {
        self.iter().for_each(|message| message.put(number, out));
    }
}

impl<'a, E: Element<'a>> Field<'a> for Vec<E> {
    #[inline]
    fn merge_value(&mut self, value: Value<'a>, depth: u32) -> Result<(), DecodeError> {
        if E::accepts(value) {
            let mut element = E::default();
            element.absorb(value, depth)?;
            self.push(element);
        }
        Ok(())
    }

    fn write_field(&self, number: u32, out: &mut Vec<u8>) {
        self.iter().for_each(|element| element.put(number, out));
    }
}

impl<'a, E: Element<'a>> Field<'a> for BTreeMap<&'a str, E> {
    fn merge_value(&mut self, value: Value<'a>, depth: u32) -> Result<(), DecodeError> {
        let Value::Bytes(entry) = value else { return Ok(()) };
        let (mut key, mut element) = ("", E::default());
        let mut reader = Reader(entry);
        while let Some((number, value)) = reader.field()? {
            match number {
                1 => key.absorb(value, depth)?,
                2 => element.absorb(value, depth)?,
                _ => {}
            }
        }
        self.insert(key, element);
        Ok(())
    }

    fn write_field(&self, number: u32, out: &mut Vec<u8>) {
        for (key, element) in self {
            wire::put_nested_field(out, number, |out| {
                key.put(1, out);
                element.put(2, out);
            });
        }
    }
}

/// Declares messages as `struct Name<'a> { 1 field: Type, ... }`.
///
/// A message may end with `oneof field: Enum { 4 Member(Type), ... }`, which also declares the
/// enum. The last member on the wire wins; the same message member twice in a row merges.
macro_rules! messages {
    ($(
        $(#[$doc:meta])*
        struct $name:ident $(<$life:lifetime>)? {
            $($(#[$field_doc:meta])* $number:literal $field:ident: $type:ty,)*
        } $(oneof $choice:ident: $enum:ident $(<$enum_life:lifetime>)? {
            $($tag:literal $member:ident($inner:ty),)+
        })?
    )*) => {$(
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Eq)]
        pub(crate) struct $name $(<$life>)? {
            $($(#[$field_doc])* pub $field: $type,)*
            $(pub $choice: Option<$enum $(<$enum_life>)?>,)?
        }

        $(
            #[derive(Clone, Debug, PartialEq, Eq)]
            pub(crate) enum $enum $(<$enum_life>)? {
                $($member($inner),)+
            }
        )?

        #[allow(unused_imports, unused_variables, unreachable_patterns, irrefutable_let_patterns)]
        impl<'a> $crate::ledger::proto::Message<'a> for $name $(<$life>)? {
            #[inline]
            fn merge_field(
                &mut self,
                number: u32,
                value: $crate::ledger::proto::wire::Value<'a>,
                depth: u32,
            ) -> Result<(), $crate::ledger::proto::DecodeError> {
                use $crate::ledger::proto::message::{Element, Field};
                match number {
                    $($number => self.$field.merge_value(value, depth),)*
                    $($($tag if <$inner as Element>::accepts(value) => {
                        let mut member = match self.$choice.take() {
                            Some($enum::$member(earlier)) => earlier,
                            _ => Default::default(),
                        };
                        member.absorb(value, depth)?;
                        self.$choice = Some($enum::$member(member));
                        Ok(())
                    })+)?
                    _ => Ok(()),
                }
            }

            fn write(&self, out: &mut Vec<u8>) {
                use $crate::ledger::proto::message::{Element, Field};
                $(self.$field.write_field($number, out);)*
                $(match &self.$choice {
                    $(Some($enum::$member(member)) => member.put($tag, out),)+
                    None => {}
                })?
            }
        }
    )*};
}
