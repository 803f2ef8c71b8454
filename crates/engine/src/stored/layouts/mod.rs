//! The stored form of every type: the number of each field and variant.
//!
//! The numbers are the format, so the types themselves can be renamed or reordered freely.
//!
//! - To add a field, give it a new number after a `;`, which ends the fields of format 1. Its type
//!   must have a value for old records: an `Option`, a list or a `bool`.
//! - An earlier release skips a field that it does not know. It writes the field back if that is at
//!   the top of a record, and drops it otherwise.
//! - To add a variant, give it a new number. An earlier release sets aside an execution that has
//!   one, and keeps such mail, until a later release takes it up.
//! - Never use a number again.

/// `layout!(Name { 0: first, 1: second; 2: added })` for a struct.
macro_rules! layout {
    ($name:ident { $($fields:tt)* }) => {
        impl $crate::stored::codec::Stored for $name {
            fn write(&self, to: &mut $crate::stored::codec::Writer<'_>) {
                let shape!(Self { $($fields)* }) = self;
                write_fields!(to, $($fields)*);
            }

            fn read(from: &mut $crate::stored::codec::Reader<'_>) -> $crate::Result<Self> {
                read_fields!(from, $($fields)*);
                Ok(shape!(Self { $($fields)* }))
            }
        }
    };
}

/// `variants!(Name { 0: Unit {}, 1: Tuple(0: value), 2: Struct { 0: field } })` for an enum.
macro_rules! variants {
    ($name:ident { $($number:literal: $variant:ident $fields:tt),* $(,)? }) => {
        impl $crate::stored::codec::Stored for $name {
            fn write(&self, to: &mut $crate::stored::codec::Writer<'_>) {
                match self {
                    $(shape!(Self::$variant $fields) => {
                        to.begin_variant($number);
                        write_fields!(to, @ $fields);
                    })*
                }
            }

            fn read(from: &mut $crate::stored::codec::Reader<'_>) -> $crate::Result<Self> {
                match from.variant()? {
                    $($number => {
                        read_fields!(from, @ $fields);
                        Ok(shape!(Self::$variant $fields))
                    })*
                    number => Err($crate::stored::codec::unknown_variant(stringify!($name), number)),
                }
            }
        }
    };
}

/// `stored_as!(Name as Inner, write, read)` for a type that is kept as one simpler value.
macro_rules! stored_as {
    ($name:ty as $inner:ty, $write:expr, $read:expr) => {
        impl $crate::stored::codec::Stored for $name {
            fn write(&self, to: &mut $crate::stored::codec::Writer<'_>) {
                let write: fn(&Self) -> $inner = $write;
                $crate::stored::codec::Stored::write(&write(self), to);
            }

            fn read(from: &mut $crate::stored::codec::Reader<'_>) -> $crate::Result<Self> {
                let read: fn($inner) -> Option<Self> = $read;
                let unknown =
                    || $crate::Error::damaged(concat!("it has an unknown ", stringify!($name)));
                read($crate::stored::codec::Stored::read(from)?).ok_or_else(unknown)
            }
        }
    };
}

/// The fields without their numbers, which serves both as a pattern and as an expression.
macro_rules! shape {
    ($($path:ident)::+ { $($($_number:literal: $field:ident),+);* }) => {
        $($path)::+ { $($($field,)*)* }
    };
    ($($path:ident)::+ ( $($($_number:literal: $field:ident),+);* )) => {
        $($path)::+ ( $($($field,)*)* )
    };
}

macro_rules! write_fields {
    ($to:ident, @ { $($fields:tt)* }) => { write_fields!($to, $($fields)*) };
    ($to:ident, @ ( $($fields:tt)* )) => { write_fields!($to, $($fields)*) };
    ($to:ident, $($($number:literal: $field:ident),+);*) => {
        $to.begin_struct(0 $($(+ u64::from(!$crate::stored::codec::Stored::is_absent($field)))*)*);
        $($($to.field($number, $field);)*)*
    };
}

/// Leaves each field in a variable of its name.
macro_rules! read_fields {
    ($from:ident, @ { $($fields:tt)* }) => { read_fields!($from, $($fields)*) };
    ($from:ident, @ ( $($fields:tt)* )) => { read_fields!($from, $($fields)*) };
    ($from:ident,) => { $from.fields(0, |_, _| Ok(false))? };
    ($from:ident, $($number:literal: $field:ident),+ $(; $($later:literal: $added:ident),+)?) => {
        $(let mut $field = None;)*
        $($(let mut $added = None;)*)?
        $from.fields(<[u32]>::len(&[$($number),*]), |from, number| {
            match number {
                $($number => $field = Some($crate::stored::codec::Stored::read(from)?),)*
                $($($later => $added = Some($crate::stored::codec::Stored::read(from)?),)*)?
                _ => return Ok(false),
            }
            Ok(true)
        })?;
        $(let $field = $crate::stored::codec::present($field, stringify!($field))?;)*
        $($(let $added = $crate::stored::codec::present($added, stringify!($added))?;)*)?
    };
}

mod events;
mod executions;
mod frames;
mod jobs;
mod mail;
mod map_runs;
#[cfg(test)]
mod tests;
