//! Exports. One that stops short would pass for the whole, so it has every row or it fails.

use super::page::MAX_LIMIT;
use super::{Answer, Error, ErrorKind, Question, Result, Service, Table, readable_count};

/// An export's rows, a part at a time. There is at least one part, and each names the columns.
pub type Tables = Box<dyn Iterator<Item = Result<Table>> + Send>;

/// An export that is one answer's table.
pub(super) fn at_once<Q: Question>(question: Q, service: &Service) -> Result<Tables> {
    let table = in_full(question, |question| question.answer(service))?.table();
    Ok(Box::new(std::iter::once(Ok(table))))
}

/// Has `ask` answer with all rows: only a limit that the question states cuts them short.
pub fn in_full<Q: Question, E: From<Error>>(
    question: Q,
    ask: impl FnOnce(Q) -> Result<Q::Answer, E>,
) -> Result<Q::Answer, E> {
    let unlimited = question.unlimited();
    let wants_all = unlimited.is_some();
    let answer = ask(unlimited.unwrap_or(question))?;
    if let Some(gap) = answer.gap() {
        return Err(ErrorKind::NotFound.because(gap).into());
    }
    if wants_all && answer.has_more() {
        let most = readable_count(MAX_LIMIT as u64);
        let message =
            format!("there are over {most} rows to export: ask about less, or give a limit");
        return Err(ErrorKind::Invalid.because(message).into());
    }
    Ok(answer)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::questions::sql::{SqlAnswer, SqlRequest};

    #[test]
    fn more_rows_than_an_answer_holds_are_refused() {
        let endless = |_| {
            let (snapshot, rows, columns, ddl) = Default::default();
            Result::<_>::Ok(SqlAnswer { snapshot, rows, columns, ddl, truncated: true })
        };
        let refusal = in_full(SqlRequest::default(), endless).unwrap_err();
        assert!(refusal.to_string().contains("over 1,000,000 rows"));
        assert!(in_full(SqlRequest { limit: Some(5), ..SqlRequest::default() }, endless).is_ok());
    }
}
