//! Cuts CLDR's JSON down to the tables that the manifest lists.
//!
//! The locales are those that CLDR covers in full, and `locales.json` gives the parent of each. A
//! locale's file holds a merge patch (RFC 7386) to its parent's table, and is absent if none is needed.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Map, Value, from_slice, to_vec};
use wasmtime::Result;
use wasmtime::error::Context;

use super::{Files, MANIFEST};
use crate::setup::javascript::archives::{each_packed_file, read};
use crate::setup::{Job, embedded_text};

#[derive(Deserialize)]
struct Manifest {
    tables: BTreeMap<String, Table>,
}

#[derive(Deserialize)]
struct Table {
    input: String,
    file: String,
    at: String,
    #[serde(default)]
    drop: Vec<String>,
    keep: Option<Vec<String>>,
}

type Parents = BTreeMap<String, Option<String>>;

pub(super) fn lay_out(job: &Job) -> Result<Files> {
    let Manifest { tables } = toml::from_str(embedded_text(MANIFEST))?;
    let parents = parents(job)?;
    let mut files = Files::from([("locales.json".into(), to_vec(&parents)?)]);
    let mut by_input = BTreeMap::<_, Vec<_>>::new();
    for (name, table) in &tables {
        by_input.entry(&table.input).or_default().push((name, table));
    }
    for (input, tables) in by_input {
        let package = job.input(input)?;
        let _shown = job.progress.step(&format!("laying out {input}"));
        let mut whole = BTreeMap::new();
        each_packed_file(package, |path, file| {
            for &(name, table) in &tables {
                if table.file == path {
                    files.insert(format!("{name}.json"), table.cut(&read(file)?, "")?);
                } else if let Some(locale) = table.locale_of(path)
                    && parents.contains_key(locale)
                {
                    whole.insert((name, locale.to_owned()), table.cut(&read(file)?, locale)?);
                }
            }
            Ok(())
        })?;
        for ((name, locale), own) in &whole {
            let parent = parents[locale].clone().and_then(|parent| whole.get(&(*name, parent)));
            let contents = match parent {
                None => own.clone(),
                Some(parent) if parent == own => continue,
                Some(parent) => to_vec(&patch(&from_slice(parent)?, from_slice(own)?))?,
            };
            files.insert(format!("{name}/{locale}.json"), contents);
        }
    }
    Ok(files)
}

fn parents(job: &Job) -> Result<Parents> {
    let (mut coverage, mut listed) = (Value::Null, Value::Null);
    each_packed_file(job.input("cldr-core")?, |path, file| {
        match path {
            "coverageLevels.json" => coverage = from_slice(&read(file)?)?,
            "supplemental/parentLocales.json" => listed = from_slice(&read(file)?)?,
            _ => {}
        }
        Ok(())
    })?;
    let levels = coverage["effectiveCoverageLevels"].as_object().context("no coverage levels")?;
    let is_covered =
        |locale: &&str| *locale != "und" && levels.get(*locale).is_some_and(|it| it == "modern");
    let parent = |locale: &str| {
        let listed = listed["supplemental"]["parentLocales"]["parentLocale"][locale].as_str();
        listed
            .or(locale.rsplit_once('-').map(|(start, _)| start))
            .filter(is_covered)
            .map(Into::into)
    };
    let locales = levels.keys().map(String::as_str).filter(is_covered);
    Ok(locales.map(|locale| (locale.into(), parent(locale))).collect())
}

impl Table {
    fn locale_of<'a>(&self, path: &'a str) -> Option<&'a str> {
        let (before, after) = self.file.split_once('*')?;
        path.strip_prefix(before)?.strip_suffix(after)
    }

    fn cut(&self, json: &[u8], locale: &str) -> Result<Vec<u8>> {
        let mut whole: Value = from_slice(json)?;
        let at = self.at.replace('*', locale);
        let table = whole.pointer_mut(&at).with_context(|| format!("{} lacks {at}", self.file))?;
        self.prune(table, 1);
        Ok(to_vec(table)?)
    }

    fn prune(&self, value: &mut Value, level: usize) {
        let Value::Object(object) = value else { return };
        let keep = self.keep.as_ref().filter(|_| level == 2);
        object.retain(|key, _| {
            keep.is_none_or(|keep| keep.contains(key))
                && !self.drop.iter().any(|part| key.contains(part))
        });
        object.values_mut().for_each(|inner| self.prune(inner, level + 1));
    }
}

/// What turns `old` into `new`.
fn patch(old: &Value, new: Value) -> Value {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            let removed = old.keys().filter(|key| !new.contains_key(*key));
            let mut changes: Map<_, _> = removed.map(|key| (key.clone(), Value::Null)).collect();
            for (key, value) in new {
                let before = old.get(&key).unwrap_or(&Value::Null);
                if *before != value {
                    changes.insert(key, patch(before, value));
                }
            }
            changes.into()
        }
        (_, new) => new,
    }
}
