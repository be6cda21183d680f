//! Readers for the fields of a run document, as people write them. Each error says what the field
//! takes.

use crate::model::{PassedTest, PullNumber, Time, limits, text};
use chrono::{DateTime, Datelike, SubsecRound};
use serde::de::{Deserialize, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;
use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

/// A string's content, or a number or boolean as it was spelled. Null gives the empty string.
pub fn spelling(raw: &RawValue) -> Result<Cow<'_, str>, &'static str> {
    let json = raw.get();
    match json.as_bytes().first() {
        Some(b'"') if !json.contains('\\') => Ok(json[1..json.len() - 1].into()),
        Some(b'"') => serde_json::from_str(json)
            .map(|s| text::without_nul(s).into())
            .or(Err("broken Unicode")),
        Some(b'[') => Err("a list"),
        Some(b'{') => Err("an object"),
        Some(b'n') => Ok("".into()),
        _ => Ok(json.into()),
    }
}

/// An object's names and values, as they were written.
pub fn fields(object: &RawValue) -> serde_json::Result<Vec<(&RawValue, &RawValue)>> {
    struct Fields;

    impl<'de> Visitor<'de> for Fields {
        type Value = Vec<(&'de RawValue, &'de RawValue)>;

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("an object")
        }

        fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
            std::iter::from_fn(|| map.next_entry().transpose()).collect()
        }
    }

    object.deserialize_map(Fields)
}

/// Reads one plain value. Null and the empty string mean that it was not given.
pub fn scalar<'de, D: Deserializer<'de>, T>(
    input: D,
    takes: impl fmt::Display,
    parse: impl FnOnce(&str) -> Option<T>,
) -> Result<Option<T>, D::Error> {
    let refuse = |got: &str| D::Error::custom(format!("takes {takes}, not {got}"));
    match spelling(<&RawValue>::deserialize(input)?).map_err(refuse)? {
        word if word.is_empty() => Ok(None),
        word => parse(&word)
            .map(Some)
            .ok_or_else(|| refuse(&format!("{:?}", text::clip(&word, 40)))),
    }
}

fn bounded<'de, D: Deserializer<'de>>(input: D, bytes: usize) -> Result<Option<String>, D::Error> {
    scalar(
        input,
        format_args!("a string of up to {bytes} bytes"),
        |s| (s.len() <= bytes).then(|| s.to_owned()),
    )
}

fn required<T, E: Error>(value: Option<T>) -> Result<T, E> {
    value.ok_or_else(|| E::custom("is required, and takes a string that is not empty"))
}

pub fn text<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    bounded(input, limits::TEXT_BYTES)
}

pub fn name<'de, D: Deserializer<'de>>(input: D) -> Result<String, D::Error> {
    required(text(input)?)
}

pub fn id<'de, D: Deserializer<'de>, T: From<String>>(input: D) -> Result<Option<T>, D::Error> {
    Ok(bounded(input, limits::ID_BYTES)?.map(T::from))
}

pub fn required_id<'de, D: Deserializer<'de>, T: From<String>>(input: D) -> Result<T, D::Error> {
    required(id(input)?)
}

pub fn message<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    bounded(input, limits::MESSAGE_BYTES)
}

pub fn flag<'de, D: Deserializer<'de>>(input: D) -> Result<Option<bool>, D::Error> {
    scalar(input, "true or false", |word| {
        word.trim().to_ascii_lowercase().parse().ok()
    })
}

pub fn flag_or_false<'de, D: Deserializer<'de>>(input: D) -> Result<bool, D::Error> {
    flag(input).map(Option::unwrap_or_default)
}

fn whole<'de, D: Deserializer<'de>>(
    input: D,
    least: u64,
    most: u64,
) -> Result<Option<u64>, D::Error> {
    scalar(
        input,
        format_args!("a whole number from {least} to {most}"),
        |word| {
            let number = word.trim().parse::<f64>().ok()?;
            (number.fract() == 0.0 && (least as f64..=most as f64).contains(&number))
                .then_some(number as u64)
        },
    )
}

pub fn count<'de, D: Deserializer<'de>>(input: D) -> Result<u64, D::Error> {
    whole(input, 0, limits::COUNT).map(Option::unwrap_or_default)
}

pub fn attempt<'de, D: Deserializer<'de>>(input: D) -> Result<Option<i32>, D::Error> {
    Ok(whole(input, 1, limits::ATTEMPT)?.map(|number| number as i32))
}

pub fn pull_number<'de, D: Deserializer<'de>>(input: D) -> Result<Option<PullNumber>, D::Error> {
    Ok(whole(input, 1, i32::MAX as u64)?.map(|number| PullNumber(number as i32)))
}

pub fn seconds<'de, D: Deserializer<'de>>(input: D) -> Result<Option<f64>, D::Error> {
    scalar(
        input,
        format_args!("a number of seconds from 0 to {}", limits::SECONDS),
        |word| {
            word.trim()
                .parse()
                .ok()
                .filter(|seconds| (0.0..=limits::SECONDS).contains(seconds))
        },
    )
}

pub fn seconds_or_zero<'de, D: Deserializer<'de>>(input: D) -> Result<f64, D::Error> {
    seconds(input).map(Option::unwrap_or_default)
}

/// Programs write the year 1 or the start of 1970 for a time that they don't have.
pub fn time<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Time>, D::Error> {
    let takes = "an RFC 3339 time with an offset, such as 2024-10-17T21:00:00Z";
    let time = scalar(input, takes, |word| {
        // The strict parser is several times quicker than the one that also takes `+0100`.
        let strict = DateTime::parse_from_rfc3339(word);
        let time = strict.or_else(|_| word.trim().parse()).ok()?.to_utc();
        (time.year() <= 9998).then_some(time)
    })?;
    // Microseconds are what Postgres keeps.
    Ok(time
        .filter(|time| !super::dating::is_zero(*time))
        .map(|time| time.trunc_subsecs(6)))
}

pub fn paths<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Vec<String>>, D::Error> {
    texts::<D, { limits::CHANGED_FILES }>(input)
}

/// A workflow file may give one name in place of a list.
pub fn job_names<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Vec<String>>, D::Error> {
    let raw = <&RawValue>::deserialize(input)?;
    let names = if raw.get().starts_with('[') {
        texts::<_, { limits::DETAILS_PER_JOB }>(raw)
    } else {
        text(raw).map(|name| name.map(|name| vec![name]))
    };
    names.map_err(|_| {
        let most = limits::DETAILS_PER_JOB;
        D::Error::custom(format!("takes the names of up to {most} jobs"))
    })
}

fn texts<'de, D: Deserializer<'de>, const MOST: usize>(
    input: D,
) -> Result<Option<Vec<String>>, D::Error> {
    #[derive(serde::Deserialize)]
    struct Text(#[serde(deserialize_with = "text")] Option<String>);
    let texts = list::<D, Text, MOST>(input)?;
    Ok(texts.map(|texts| texts.into_iter().filter_map(|text| text.0).collect()))
}

pub fn details<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    input: D,
) -> Result<Vec<T>, D::Error> {
    list::<D, T, { limits::DETAILS_PER_JOB }>(input).map(Option::unwrap_or_default)
}

pub fn passes<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<PassedTest>, D::Error> {
    list::<D, _, { limits::PASSES_PER_JOB }>(input).map(Option::unwrap_or_default)
}

/// Stops reading at the first item too many.
pub fn list<'de, D: Deserializer<'de>, T: Deserialize<'de>, const MOST: usize>(
    input: D,
) -> Result<Option<Vec<T>>, D::Error> {
    struct Items<T, const MOST: usize>(PhantomData<T>);

    impl<'de, T: Deserialize<'de>, const MOST: usize> Visitor<'de> for Items<T, MOST> {
        type Value = Option<Vec<T>>;

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("a list")
        }

        fn visit_unit<E: Error>(self) -> Result<Self::Value, E> {
            Ok(None)
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Self::Value, A::Error> {
            let mut items = Vec::new();
            while let Some(item) = seq.next_element()? {
                if items.len() == MOST {
                    return Err(A::Error::custom(format!("takes at most {MOST} items")));
                }
                items.push(item);
            }
            Ok(Some(items))
        }
    }

    input.deserialize_any(Items::<T, MOST>(PhantomData))
}
