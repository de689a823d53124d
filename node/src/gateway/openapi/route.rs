//! A route: its handler, and what is said of it. The same value goes into the router and the document, and what a
//! handler's signature shows is read from there.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::handler::Handler;
use axum::http::HeaderMap;
use axum::response::{NoContent, Response};
use axum::routing::{MethodFilter, MethodRouter, on};
use axum::{Extension, Json};
use schemars::JsonSchema;

use super::Operation;
use crate::gateway::extract::{AnyCaller, Body, NoParams, OpenBody, Params, Segment};
use crate::service::{Caller, Problem, Service};

type Describe = Box<dyn Fn(&mut Operation<'_>)>;

pub(in crate::gateway) struct Route {
    pub(in crate::gateway) path: &'static str,
    pub(in crate::gateway) handler: MethodRouter<Arc<Service>>,
    /// Whether it is answered even when the node is full.
    pub(in crate::gateway) is_exempt: bool,
    pub(super) method: &'static str,
    pub(super) id: &'static str,
    pub(super) summary: &'static str,
    pub(super) describe: Vec<Describe>,
}

/// A parameter of the query string: its name, its JSON type and its meaning.
pub(in crate::gateway) type Param = (&'static str, &'static str, &'static str);

impl Route {
    /// `line` is a method and a path, and `id` is the name that generated clients give the call.
    pub(in crate::gateway) fn new<H, T, A>(
        line: &'static str,
        handler: H,
        id: &'static str,
        summary: &'static str,
    ) -> Self
    where
        H: Handler<T, Arc<Service>> + Signature<A>,
        T: 'static,
        A: 'static,
    {
        let (method, path) = line.split_once(' ').unwrap_or_default();
        let filter = match method {
            "POST" => MethodFilter::POST,
            "PUT" => MethodFilter::PUT,
            "PATCH" => MethodFilter::PATCH,
            "DELETE" => MethodFilter::DELETE,
            _ => MethodFilter::GET,
        };
        let describe: Describe = Box::new(H::describe);
        Self { path, handler: on(filter, handler), is_exempt: false, method, id, summary, describe: vec![describe] }
    }

    /// Says what the signature does not show.
    pub(in crate::gateway) fn and(mut self, describe: impl Fn(&mut Operation<'_>) + 'static) -> Self {
        self.describe.push(Box::new(describe));
        self
    }

    pub(in crate::gateway) fn query<const N: usize>(self, params: [Param; N]) -> Self {
        self.and(move |it| params.into_iter().for_each(|param| _ = it.param("query", param)))
    }

    pub(in crate::gateway) fn paged(self) -> Self {
        self.query([
            ("limit", "integer", "The most items in the page: 100 by default, and at most 1000."),
            ("cursor", "string", "The `next` of the last page."),
        ])
    }

    pub(in crate::gateway) fn exempt(self) -> Self {
        Self { is_exempt: true, ..self }
    }
}

/// An argument or a result of a handler.
pub(in crate::gateway) trait Part {
    fn describe(_: &mut Operation<'_>) {}
}

impl<T> Part for State<T> {}
impl<T> Part for Extension<T> {}
impl<T> Part for Segment<T> {}
impl Part for Params {}
impl Part for NoParams {}
impl Part for HeaderMap {}
impl Part for Request {}
impl Part for axum::body::Body {}
impl Part for Response {}

impl Part for Caller {
    fn describe(operation: &mut Operation<'_>) {
        operation.needs_key();
    }
}

impl Part for AnyCaller {
    fn describe(operation: &mut Operation<'_>) {
        Caller::describe(operation);
    }
}

impl<T: JsonSchema> Part for Body<T> {
    fn describe(operation: &mut Operation<'_>) {
        operation.takes::<T>();
    }
}

impl<T: JsonSchema> Part for OpenBody<T> {
    fn describe(operation: &mut Operation<'_>) {
        Body::<T>::describe(operation);
    }
}

impl<T: JsonSchema> Part for Json<T> {
    fn describe(operation: &mut Operation<'_>) {
        operation.gives::<T>(200);
    }
}

impl Part for NoContent {
    fn describe(operation: &mut Operation<'_>) {
        operation.gives_nothing(204);
    }
}

impl<T: Part> Part for Result<T, Problem> {
    fn describe(operation: &mut Operation<'_>) {
        T::describe(operation);
    }
}

/// A handler whose arguments are `A`.
pub(in crate::gateway) trait Signature<A> {
    fn describe(operation: &mut Operation<'_>);
}

macro_rules! signatures {
    ($(($($argument:ident)*))*) => {$(
        impl<H, R, $($argument: Part),*> Signature<($($argument,)*)> for H
        where
            H: Fn($($argument),*) -> R,
            R: Future<Output: Part>,
        {
            fn describe(operation: &mut Operation<'_>) {
                $($argument::describe(operation);)*
                R::Output::describe(operation);
            }
        }
    )*};
}

signatures!(() (A) (A B) (A B C) (A B C D) (A B C D E) (A B C D E F));
