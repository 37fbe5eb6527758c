//! Finds out whether a chart may read the cluster or invent values, so that no other pays for that.

use std::fs;
use std::io::{self, Read};
use std::path::Path;

use flate2::read::GzDecoder;

/// For all archives together. Helm refuses a chart that unpacks to more.
const MOST_UNPACKED_BYTES: u64 = 100 << 20;
const DEEPEST_ARCHIVE: usize = 8;
const RANDOM_PREFIXES: [&str; 2] = ["rand", "gen"];
const RANDOM_FUNCTIONS: [&str; 5] = ["uuidv4", "htpasswd", "bcrypt", "shuffle", "encryptAES"];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Habits {
    pub looks_up: bool,
    pub is_random: bool,
    pub reads_clock: bool,
    pub has_crds: bool,
}

impl Habits {
    /// Any file counts, since `tpl` makes a template of any text.
    pub fn of(folder: &Path) -> io::Result<Self> {
        let (mut habits, mut folders, mut budget) = (Self::default(), vec![folder.to_owned()], MOST_UNPACKED_BYTES);
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(folder)? {
                let entry = entry?;
                match entry.file_type()? {
                    kind if kind.is_dir() => folders.push(entry.path()),
                    kind if kind.is_file() => habits.read_file(&entry.path(), &fs::read(entry.path())?, 0, &mut budget),
                    _ => {}
                }
            }
        }
        Ok(habits)
    }

    pub fn varies(self) -> bool {
        self.is_random || self.reads_clock
    }

    fn read_file(&mut self, name: &Path, bytes: &[u8], depth: usize, budget: &mut u64) {
        self.has_crds |= name.iter().any(|part| part == "crds");
        if name.extension().is_none_or(|ending| ending != "tgz") {
            return self.read_text(&String::from_utf8_lossy(bytes));
        }
        // Helm will name an archive that is broken.
        let mut plain = Vec::new();
        GzDecoder::new(bytes).take(*budget).read_to_end(&mut plain).ok();
        *budget -= plain.len() as u64;
        if *budget == 0 || depth == DEEPEST_ARCHIVE {
            return *self = Self { looks_up: true, is_random: true, has_crds: true, ..*self };
        }
        for entry in tar::Archive::new(&plain[..]).entries().into_iter().flatten().map_while(Result::ok) {
            let content =
                plain.get(entry.raw_file_position() as usize..).and_then(|rest| rest.get(..entry.size() as usize));
            self.read_file(&entry.path().unwrap_or_default(), content.unwrap_or_default(), depth + 1, budget);
        }
    }

    fn read_text(&mut self, text: &str) {
        let actions = text.split("{{").skip(1).filter_map(|rest| Some(rest.rsplit_once("}}")?.0));
        let actions = actions.filter(|action| !action.trim_start_matches(['-', ' ']).starts_with("/*"));
        // A field or a variable keeps its dot or dollar, and so is no function.
        for word in actions.flat_map(|action| action.split(|c: char| !c.is_alphanumeric() && !".$\"_".contains(c))) {
            let is_prefixed =
                |prefix| word.strip_prefix(prefix).is_some_and(|rest| rest.starts_with(char::is_uppercase));
            self.looks_up |= word == "lookup";
            self.reads_clock |= word == "now";
            self.is_random |= RANDOM_PREFIXES.into_iter().any(is_prefixed) || RANDOM_FUNCTIONS.contains(&word);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_calls_count() {
        for (text, expected) in [
            (r#"{{- $old := (lookup "v1" "Secret" "" "").items }}"#, [true, false, false]),
            ("{{ default (randAlphaNum 8) .Values.a }} {{ now|date \"2006\" }}", [false, true, true]),
            ("{{ $ca := genCA \"a\" 1 }}", [false, true, false]),
            ("lookup now {{ .Values.lookup }} {{ $now }} {{/* lookup */}} {{ include \"generate\" . }}", [false; 3]),
        ] {
            let mut habits = Habits::default();
            habits.read_text(text);
            assert_eq!([habits.looks_up, habits.is_random, habits.reads_clock], expected, "{text}");
        }
    }
}
