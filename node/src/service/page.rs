//! Lists, one page at a time.

use schemars::JsonSchema;
use serde::Serialize;

use super::Problem;

const LIMIT_DEFAULT: usize = 100;
const LIMIT_MAX: usize = 1000;
/// The most records that one request examines. A page may therefore be short, or empty, and still have a `next`.
const EXAMINED_MAX: usize = 10_000;

/// Which page is wanted.
pub(crate) struct Paging {
    pub(crate) limit: Option<usize>,
    pub(crate) cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "{T}Page")]
pub(crate) struct Page<T> {
    pub(crate) items: Vec<T>,
    /// The `cursor` of the next page, if there may be one.
    pub(crate) next: Option<String>,
}

impl<T> Default for Page<T> {
    fn default() -> Self {
        Self { items: Vec::new(), next: None }
    }
}

impl Paging {
    /// The position that the last page ended at.
    pub(crate) fn after<C>(&self, parse: impl FnOnce(&str) -> Option<C>) -> Result<Option<C>, Problem> {
        let unknown = || Problem::invalid("`cursor` must be the `next` of an earlier page of this list");
        self.cursor.as_deref().map(|cursor| parse(cursor).ok_or_else(unknown)).transpose()
    }

    /// Whether a name comes after the last page, in a list whose cursors are its names.
    pub(super) fn is_ahead(&self, name: &str) -> bool {
        self.cursor.as_deref().is_none_or(|after| name > after)
    }

    /// The most items in the page.
    pub(crate) fn size(&self) -> Result<usize, Problem> {
        let limit = self.limit.unwrap_or(LIMIT_DEFAULT).min(LIMIT_MAX);
        if limit == 0 { Err(Problem::invalid("`limit` must be at least 1")) } else { Ok(limit) }
    }

    /// Fills a page from `records`. Each gives its cursor, and its item unless the caller may not see it.
    pub(crate) fn collect<C: ToString, T>(
        &self,
        records: impl Iterator<Item = Result<(C, Option<T>), Problem>>,
    ) -> Result<Page<T>, Problem> {
        let limit = self.size()?;
        let (mut items, mut last) = (Vec::new(), None::<C>);
        for (examined, record) in records.enumerate() {
            let (cursor, item) = record?;
            if (item.is_some() && items.len() == limit) || examined == EXAMINED_MAX {
                return Ok(Page { items, next: last.as_ref().map(C::to_string) });
            }
            items.extend(item);
            last = Some(cursor);
        }
        Ok(Page { items, next: None })
    }
}
