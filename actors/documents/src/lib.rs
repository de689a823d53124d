//! The text of users' files, as Markdown that keeps their headings.
//!
//! A file's content decides how it is read, and its name only where the content leaves a doubt. Whatever was guessed
//! or could not be read is in the warnings, and a file that gives no text is an error. Every error is a clause that
//! follows the file's name and a colon.
//!
//! ```
//! let page = b"<nav>Home</nav><h1>Hours</h1><p>We open at <b>8</b>.";
//! assert_eq!(wardroom_documents::extract("hours.html", page)?.text, "# Hours\n\nWe open at 8.\n");
//! # Ok::<(), String>(())
//! ```

mod decode;
mod docx;
mod folder;
mod format;
mod guard;
mod html;
mod markdown;
mod pdf;
mod table;
#[cfg(test)]
mod tests;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use wardroom_space::DOCUMENT_MAX_BYTES;

pub use self::folder::{Folder, Found};
use self::format::Format;

/// A file is read whole. Pictures can make one far larger than its text.
const FILE_MAX_BYTES: u64 = 256 << 20;

/// What a file says.
#[derive(Debug)]
pub struct Extracted {
    /// Markdown, never blank.
    pub text: String,
    /// What was guessed or left out.
    pub warnings: Vec<String>,
}

/// Reads the file at `path`.
pub fn read(path: &Path) -> Result<Extracted, String> {
    let mut bytes = Vec::new();
    let all = File::open(path).and_then(|file| file.take(FILE_MAX_BYTES + 1).read_to_end(&mut bytes));
    if all.map_err(|error| format!("it cannot be read: {error}"))? as u64 > FILE_MAX_BYTES {
        return Err(format!("it is larger than {} MiB; split it", FILE_MAX_BYTES >> 20));
    }
    extract(&path.file_name().unwrap_or_default().to_string_lossy(), &bytes)
}

/// Reads the bytes of a file called `name`. A long one takes a while, so call it off the async threads.
pub fn extract(name: &str, bytes: &[u8]) -> Result<Extracted, String> {
    guard::contained(|| {
        let mut warnings = Vec::new();
        let text = match Format::of(name, bytes)? {
            Format::Pdf => pdf::read(bytes, &mut warnings)?,
            Format::Docx => docx::read(bytes, &mut warnings)?,
            Format::Html => html::read(&decode::markup(bytes, &mut warnings)?)?,
            Format::Table => table::read(&decode::text(bytes, &mut warnings)?, &mut warnings)?,
            Format::Text => decode::text(bytes, &mut warnings)?,
        };
        let text = markdown::tidy(&text);
        if !text.contains(char::is_alphanumeric) {
            return Err("it has no text".into());
        }
        if text.len() > DOCUMENT_MAX_BYTES {
            return Err(too_long());
        }
        Ok(Extracted { text, warnings })
    })
}

fn too_long() -> String {
    format!("its text is longer than {} MiB; split it", DOCUMENT_MAX_BYTES >> 20)
}
