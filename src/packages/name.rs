//! Names that are safe in a path and in an address.

use std::fmt;

use super::Unavailable;

/// npm's limit, which no package for pip comes near.
const MAX_NAME: usize = 214;
const MAX_FILE: usize = 250;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Installer {
    Pip,
    Npm,
}

impl Installer {
    pub const ALL: [Self; 2] = [Self::Pip, Self::Npm];

    pub fn name(self) -> &'static str {
        match self {
            Self::Pip => "pip",
            Self::Npm => "npm",
        }
    }
}

/// For pip it is in its normal form. For npm it may have a scope, as in `@scope/name`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PackageName(Installer, String);

impl PackageName {
    pub fn new(installer: Installer, name: &str) -> Result<Self, Unavailable> {
        let is_word = |word: &str| is_plain(word, "-_.~");
        let scoped = name.strip_prefix('@').and_then(|rest| rest.split_once('/'));
        let normal = match (installer, scoped) {
            _ if name.len() > MAX_NAME => None,
            (Installer::Npm, Some((scope, own))) => {
                (is_word(scope) && is_word(own)).then(|| name.to_owned())
            }
            (Installer::Npm, None) => is_word(name).then(|| name.to_owned()),
            (Installer::Pip, _) => {
                let words = name.split(['-', '_', '.']).filter(|word| !word.is_empty());
                Some(words.collect::<Vec<_>>().join("-").to_lowercase())
                    .filter(|normal| is_word(name) && is_word(normal))
            }
        };
        let invalid = || Unavailable(format!("{name:.MAX_NAME$} is not a package's name"));
        normal.map(|normal| Self(installer, normal)).ok_or_else(invalid)
    }

    pub fn installer(&self) -> Installer {
        self.0
    }

    pub fn as_str(&self) -> &str {
        &self.1
    }
}

impl fmt::Display for PackageName {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.1)
    }
}

pub(super) fn is_file_name(file: &str) -> bool {
    file.len() <= MAX_FILE && is_plain(file, "-_.+!")
}

fn is_plain(text: &str, marks: &str) -> bool {
    let is_allowed = |letter: char| letter.is_ascii_alphanumeric() || marks.contains(letter);
    !text.is_empty() && !text.starts_with('.') && text.chars().all(is_allowed)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_lead_out_of_its_folder_or_its_address() {
        for name in ["", ".", "..", "../x", "a/b", "/a", "@a/..", "@../a", "@a/b/c", "a?b", "a%2fb"]
        {
            for installer in Installer::ALL {
                assert!(PackageName::new(installer, name).is_err(), "{name}");
            }
        }
    }

    #[test]
    fn pips_names_take_their_normal_form_and_npms_stay() {
        let normal = |installer, name| PackageName::new(installer, name).unwrap().1;
        assert_eq!(normal(Installer::Pip, "Zope._Interface"), "zope-interface");
        assert_eq!(normal(Installer::Npm, "@types/JSONStream"), "@types/JSONStream");
    }
}
