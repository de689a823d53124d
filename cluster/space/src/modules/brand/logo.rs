//! A logo, from a file beside the network file or from a `data:` URL, which is how it is sent and exported.

use data_encoding::BASE64;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::file::{Field, quote};

const BYTES_MAX: usize = 256 << 10;

/// A picture.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Logo {
    /// Its media type, which its bytes show.
    pub media: String,
    /// The picture.
    pub bytes: ByteBuf,
}

fn media_of(bytes: &[u8]) -> Option<&'static str> {
    let start = String::from_utf8_lossy(&bytes[..bytes.len().min(4096)]);
    Some(match bytes {
        [0x89, b'P', b'N', b'G', ..] => "image/png",
        [0xff, 0xd8, 0xff, ..] => "image/jpeg",
        [b'G', b'I', b'F', b'8', ..] => "image/gif",
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => "image/webp",
        _ if start.trim_start_matches('\u{feff}').trim_start().starts_with('<') && start.contains("<svg") => {
            "image/svg+xml"
        }
        _ => return None,
    })
}

impl Logo {
    pub(super) fn read(field: &Field) -> Option<Self> {
        let text = field.filled()?;
        let bytes = match text.trim().strip_prefix("data:") {
            Some(url) => {
                let encoded = url.split_once(";base64,").map(|(_, it)| it.split_whitespace().collect::<String>());
                encoded
                    .and_then(|it| BASE64.decode(it.as_bytes()).ok())
                    .ok_or("is a `data:` URL that is not Base64".into())
            }
            None if text.contains("://") => Err("must be a file, since the page loads nothing from elsewhere".into()),
            None => {
                field.reader.files.read(text.trim()).map_err(|why| format!("{} cannot be read: {why}", quote(&text)))
            }
        };
        let bytes = bytes.map_or_else(|fault: String| field.refuse(fault), Some)?;
        match media_of(&bytes) {
            _ if bytes.len() > BYTES_MAX => {
                field.refuse(format_args!("is over {} KiB; scale it down", BYTES_MAX >> 10))
            }
            Some(media) => Some(Self { media: media.into(), bytes: bytes.into() }),
            None => field.refuse("must be a PNG, JPEG, GIF, WebP or SVG picture"),
        }
    }

    /// The picture as a `data:` URL.
    pub(super) fn data_url(&self) -> String {
        format!("data:{};base64,{}", self.media, BASE64.encode(&self.bytes))
    }
}
