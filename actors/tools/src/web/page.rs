//! A web page as readable text.
//!
//! Pages come from strangers. Deep nesting makes parsing quadratic and can overflow a stack, so both are bounded.

use std::io::{self, Read};
use std::time::{Duration, Instant};

use html2text::RcDom;

/// Wide enough that a paragraph is one line, since a model gains nothing from wrapping.
const WIDTH: usize = 10_000;
/// Browsers stop nesting here too.
const DEPTH_MAX: usize = 512;
const PARSE_TIME_MAX: Duration = Duration::from_secs(5);

/// It computes for up to seconds, so it belongs on a blocking thread.
pub(super) fn readable(html: &str) -> Result<String, String> {
    let unreadable = |cause: html2text::Error| format!("the page cannot be read: {cause}");
    // Raw mode gives a table's cells in order, so the columns of a page laid out in one are not interleaved.
    let config = html2text::config::plain().raw_mode(true).no_link_wrapping().allow_width_overflow();
    let input = Timed { rest: html.as_bytes(), until: Instant::now() + PARSE_TIME_MAX };
    let page = config.parse_html(input).map_err(unreadable)?;
    if is_too_deep(&page) {
        return Err(format!("the page cannot be read: its elements nest over {DEPTH_MAX} deep"));
    }
    config.render_to_string(config.dom_to_render_tree(&page).map_err(unreadable)?, WIDTH).map_err(unreadable)
}

fn is_too_deep(page: &RcDom) -> bool {
    let mut level = vec![page.document.clone()];
    for _ in 0..DEPTH_MAX {
        level = level.iter().flat_map(|node| node.children.borrow().clone()).collect();
    }
    !level.is_empty()
}

/// The parser reads a few kilobytes at a time, which is the only chance to stop it.
struct Timed<'a> {
    rest: &'a [u8],
    until: Instant,
}

impl Read for Timed<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if Instant::now() > self.until {
            return Err(io::Error::other("it takes too long to parse"));
        }
        self.rest.read(buffer)
    }
}
