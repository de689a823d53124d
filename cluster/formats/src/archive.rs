//! Zip archives, read within a bound on what they unpack to.

use std::fmt::Display;
use std::io::{self, Cursor, Read, Write};

use zip::ZipArchive;
use zip::result::ZipError;

use crate::{Element, choose};

/// A small archive can claim to hold, or really hold, gigabytes. This counts all that is read from one.
const UNPACKED_MAX_BYTES: u64 = 256 << 20;

/// What to say of a file that its own program would not have written.
pub fn damaged(cause: impl Display) -> String {
    format!("it is damaged or cut off ({cause}); open it and save a new copy")
}

/// A zip archive in memory.
pub struct Archive<'a> {
    zip: ZipArchive<Cursor<&'a [u8]>>,
    room: u64,
}

impl<'a> Archive<'a> {
    /// Reads its directory.
    pub fn open(bytes: &'a [u8]) -> Result<Self, String> {
        Ok(Archive { zip: ZipArchive::new(Cursor::new(bytes)).map_err(damaged)?, room: UNPACKED_MAX_BYTES })
    }

    /// Whether it has a file of exactly this path.
    pub fn has(&self, name: &str) -> bool {
        self.zip.index_for_name(name).is_some()
    }

    /// The paths that end so, in any case, without the shadows that macOS adds.
    pub fn ending_in(&self, ending: &str) -> Vec<String> {
        let is_shadow = |name: &str| name.split(['/', '\\']).any(|part| part.starts_with("._") || part == "__MACOSX");
        let names = self.zip.file_names().flatten().map(String::from);
        names.filter(|name| name.to_ascii_lowercase().ends_with(ending) && !is_shadow(name)).collect()
    }

    /// The path of the `wanted` file with this ending, or of the only one. Its name alone will do, unless others share it.
    pub(crate) fn choose(&self, ending: &str, wanted: Option<&str>, kind: &str) -> Result<String, String> {
        let mut paths = self.ending_in(ending);
        let stems: Vec<_> = paths.iter().map(|path| &path[..path.len() - ending.len()]).collect();
        let names: Vec<_> = stems.iter().filter_map(|stem| stem.rsplit(['/', '\\']).next()).collect();
        let are_distinct = names.iter().collect::<std::collections::HashSet<_>>().len() == names.len();
        let wanted = wanted
            .map(|it| if it.to_ascii_lowercase().ends_with(ending) { &it[..it.len() - ending.len()] } else { it });
        let by_path = !are_distinct || wanted.is_some_and(|it| it.contains('/'));
        let at = choose(if by_path { &stems } else { &names }, wanted, kind)?;
        Ok(paths.swap_remove(at))
    }

    /// A file's bytes, if there is one of exactly this path.
    pub(crate) fn read(&mut self, name: &str) -> Result<Option<Vec<u8>>, String> {
        let Some(index) = self.zip.index_for_name(name) else { return Ok(None) };
        let mut bytes = Vec::new();
        self.unpack(index, &mut bytes).map(|()| Some(bytes))
    }

    /// An XML file's outermost element, which is empty if there is no such file.
    pub fn element(&mut self, name: &str) -> Result<Element, String> {
        self.read(name)?.map_or_else(|| Ok(Element::default()), |bytes| Element::parse(&bytes))
    }

    /// Checks that all of it is within the bound, before a reader that has none is given it.
    pub(crate) fn weigh(&mut self) -> Result<(), String> {
        (0..self.zip.len()).try_for_each(|index| self.unpack(index, &mut io::sink()))
    }

    fn unpack(&mut self, index: usize, into: &mut impl Write) -> Result<(), String> {
        let too_much = || format!("it unpacks to over {} MiB; split it", UNPACKED_MAX_BYTES >> 20);
        let file = self.zip.by_index(index).map_err(|error| match error {
            ZipError::UnsupportedArchive(ZipError::PASSWORD_REQUIRED) => {
                "it has a password; save a copy with none".into()
            }
            ZipError::CompressionMethodNotSupported(_) => "it is packed in an unusual way; zip it again".into(),
            error => damaged(error),
        })?;
        if file.size() > self.room {
            return Err(too_much());
        }
        let size = io::copy(&mut file.take(self.room + 1), into).map_err(damaged)?;
        self.room = self.room.checked_sub(size).ok_or_else(too_much)?;
        Ok(())
    }
}
