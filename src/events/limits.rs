//! How large a request's JSON may be. A parsed value takes a hundred times the room of its text,
//! so this is judged first, in one pass that keeps nothing.

use std::cell::Cell;
use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, Error, MapAccess, SeqAccess, Visitor};

use crate::spec::tree;

/// A spec's limits, and room for the event around it.
const MAX_DEPTH: usize = tree::MAX_DEPTH + 4;
const MAX_VALUES: usize = tree::MAX_VALUES + 5_000;

/// What is not JSON passes, if it is within the limits as far as it reads as JSON.
pub fn check_limits(bytes: &[u8]) -> Result<(), String> {
    let (values, passed) = (Cell::new(0), Cell::new(None));
    let counter = Counter { depth: 0, values: &values, passed: &passed };
    counter.deserialize(&mut serde_json::Deserializer::from_slice(bytes)).ok();
    let cause = match passed.get() {
        None => return Ok(()),
        Some(Limit::Depth) => format!("is nested deeper than the limit of {MAX_DEPTH} levels"),
        Some(Limit::Values) => format!("is over the limit of {MAX_VALUES} keys and values"),
    };
    Err(format!("the request {cause}\n  remedy: check that it is the right data, or simplify it"))
}

#[derive(Clone, Copy)]
enum Limit {
    Depth,
    Values,
}

#[derive(Clone, Copy)]
struct Counter<'a> {
    depth: usize,
    values: &'a Cell<usize>,
    passed: &'a Cell<Option<Limit>>,
}

impl Counter<'_> {
    fn stop<E: Error>(self, limit: Limit) -> E {
        self.passed.set(Some(limit));
        E::custom("over a limit")
    }

    fn deeper<E: Error>(self) -> Result<Self, E> {
        match self.depth < MAX_DEPTH {
            true => Ok(Self { depth: self.depth + 1, ..self }),
            false => Err(self.stop(Limit::Depth)),
        }
    }
}

impl<'de> DeserializeSeed<'de> for Counter<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<(), D::Error> {
        self.values.set(self.values.get() + 1);
        match self.values.get() <= MAX_VALUES {
            true => input.deserialize_any(self),
            false => Err(self.stop(Limit::Values)),
        }
    }
}

macro_rules! scalars {
    ($($visit:ident($($value:ty)?)),*) => {$(
        fn $visit<E: Error>(self $(, _: $value)?) -> Result<(), E> {
            Ok(())
        }
    )*};
}

impl<'de> Visitor<'de> for Counter<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    scalars! {
        visit_unit(), visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let inside = self.deeper::<A::Error>()?;
        while items.next_element_seed(inside)?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        let inside = self.deeper::<A::Error>()?;
        while entries.next_entry_seed(inside, inside)?.is_some() {}
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_limit_is_exact_and_other_text_passes() {
        let nested = |depth| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
        let wide = |values: usize| format!("[{}null]", "1.5,".repeat(values - 2));
        for text in [nested(36), wide(25_000), "name: a".into(), format!("{:?}", nested(99))] {
            assert_eq!(check_limits(text.as_bytes()), Ok(()));
        }
        assert!(check_limits(nested(37).as_bytes()).unwrap_err().contains("36 levels"));
        assert!(check_limits(wide(25_001).as_bytes()).unwrap_err().contains("25000 keys"));
    }
}
