//! The catalog's questions at `/api/v1/catalog/NAME`, and their rows at `NAME.csv`.
//!
//! Routes and OpenAPI document are both made from the one list of questions.

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use dandori_catalog::questions::{self, ErrorKind, Question, Tables, Visitor, visit_all};
use futures::{StreamExt, stream};
use tokio::task::block_in_place;
use utoipa::openapi::path::{HttpMethod, OperationBuilder, ParameterBuilder, ParameterIn};
use utoipa::openapi::request_body::RequestBodyBuilder;
use utoipa::openapi::{Content, OpenApi, Ref, RefOr, ResponseBuilder, Schema};
use utoipa::{PartialSchema, ToSchema};

use super::{Body, Error, Query};
use crate::{App, turns};

pub(super) fn router() -> Router {
    let mut routes = Routes(Router::new());
    visit_all(&mut routes);
    routes.0
}

struct Routes(Router);

impl Visitor for Routes {
    fn visit<Q: Question>(&mut self) {
        let path = format!("/catalog/{}", Q::NAME);
        let mut router = std::mem::take(&mut self.0).route(&path, post(by_body::<Q>));
        if !Q::WRITES {
            router = router
                .route(&path, get(by_query::<Q>))
                .route(&format!("{path}.csv"), get(as_csv::<Q>));
        }
        self.0 = router;
    }
}

async fn by_body<Q: Question>(app: App, Body(question): Body<Q>) -> Result<Response, Error> {
    let _turn = turns::for_question(question.clone()).await;
    let answer = app.ask(question).await?;
    // A million rows take a second to write out and to free.
    Ok(block_in_place(|| Json(answer).into_response()))
}

async fn by_query<Q: Question>(app: App, Query(question): Query<Q>) -> Result<Response, Error> {
    by_body(app, Body(question)).await
}

async fn as_csv<Q: Question>(app: App, Query(question): Query<Q>) -> Result<Response, Error> {
    let _turn = turns::for_question(question.unlimited().unwrap_or_else(|| question.clone())).await;
    // Until the first part is there, a failure can still be told. A later one breaks the answer off.
    let tables = app.catalog.export(question).await?;
    let (first, tables) = next_csv(tables, true).await?.unzip();
    let rest = stream::iter(tables).flat_map(|it| stream::try_unfold(it, |it| next_csv(it, false)));
    let csv = axum::body::Body::from_stream(stream::iter(first.map(Ok)).chain(rest));
    let headers = [
        (header::CONTENT_TYPE, "text/csv; charset=utf-8".to_owned()),
        (header::CONTENT_DISPOSITION, format!("attachment; filename=\"{}.csv\"", Q::NAME)),
    ];
    Ok((headers, csv).into_response())
}

async fn next_csv(
    mut tables: Tables,
    with_header: bool,
) -> questions::Result<Option<(Vec<u8>, Tables)>> {
    let next = tokio::task::spawn_blocking(move || {
        let Some(table) = tables.next().transpose()? else { return Ok(None) };
        let csv = table.csv(with_header).map_err(|error| ErrorKind::Failed.because(error))?;
        Ok(Some((csv, tables)))
    });
    next.await.map_err(|error| ErrorKind::Failed.because(error))?
}

impl From<questions::Error> for Error {
    fn from(error: questions::Error) -> Self {
        let status = match error.kind() {
            ErrorKind::Invalid => StatusCode::BAD_REQUEST,
            ErrorKind::NotFound | ErrorKind::Empty => StatusCode::NOT_FOUND,
            ErrorKind::Forbidden => StatusCode::FORBIDDEN,
            ErrorKind::Failed => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self::new(status, error.kind().code(), error)
    }
}

/// These routes' part of the OpenAPI document.
#[derive(Default)]
pub(super) struct Doc(OpenApi);

impl utoipa::OpenApi for Doc {
    fn openapi() -> OpenApi {
        let mut doc = Self::default();
        visit_all(&mut doc);
        doc.0
    }
}

impl Visitor for Doc {
    fn visit<Q: Question>(&mut self) {
        let RefOr::T(Schema::Object(request)) = Q::schema() else { return };
        let (body, answer, error) =
            (self.json::<Q>(), self.json::<Q::Answer>(), self.json::<Error>());
        let operation = |verb: &str, media_type: &str, content: Content| {
            let response = |text: &str| ResponseBuilder::new().description(text);
            OperationBuilder::new()
                .tag("catalog")
                .operation_id(Some(format!("{verb}_catalog_{}", Q::NAME)))
                .summary(request.description.clone())
                .response("200", response("The answer").content(media_type, content))
                .response("default", response("Why there is none").content(JSON, error.clone()))
        };
        let parameters = request.properties.iter().map(|(name, schema)| {
            ParameterBuilder::new()
                .name(name)
                .parameter_in(ParameterIn::Query)
                .schema(Some(schema.clone()))
        });

        let path = format!("/catalog/{}", Q::NAME);
        let mut add = |path: &str, method, operation: OperationBuilder| {
            self.0.paths.add_path_operation(path, vec![method], operation);
        };
        let body = RequestBodyBuilder::new().content(JSON, body).build();
        add(
            &path,
            HttpMethod::Post,
            operation("post", JSON, answer.clone()).request_body(Some(body)),
        );
        if !Q::WRITES {
            let csv = operation("export", "text/csv", Content::new(Some(String::schema())));
            add(&format!("{path}.csv"), HttpMethod::Get, csv.parameters(Some(parameters.clone())));
            add(
                &path,
                HttpMethod::Get,
                operation("get", JSON, answer).parameters(Some(parameters)),
            );
        }
    }
}

const JSON: &str = "application/json";

impl Doc {
    /// Adds a type's schema, and those it refers to.
    fn json<T: ToSchema>(&mut self) -> Content {
        let mut schemas = vec![(T::name().into_owned(), T::schema())];
        T::schemas(&mut schemas);
        self.0.components.get_or_insert_default().schemas.extend(schemas);
        Content::new(Some(Ref::from_schema_name(T::name())))
    }
}
