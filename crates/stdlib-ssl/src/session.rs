//! `SSLSession`.

use keelback_builtins::classes::equality;
use keelback_core::prelude::*;
use openssl::ssl::SslSession;

use crate::c;
use crate::context::Context;

/// What a client needs in order to resume a connection.
#[class("_ssl.SSLSession", methods = [methods])]
#[derive(Trace)]
pub struct Session {
    #[trace(skip)]
    pub session: SslSession,
    pub context: Ref<Context>,
}

#[methods(Session)]
mod methods {
    /// The session's identifier.
    #[getter]
    fn id(this: &Session) -> &[u8] {
        this.session.id()
    }

    /// When it began, in seconds since the epoch.
    #[getter]
    fn time(this: &Session) -> i64 {
        this.session.time()
    }

    /// How many seconds it lasts.
    #[getter]
    fn timeout(this: &Session) -> i64 {
        this.session.timeout()
    }

    /// Whether the server has given a ticket for it.
    #[getter]
    fn has_ticket(this: &Session) -> bool {
        c::SSL_SESSION_has_ticket(&this.session) != 0
    }

    /// How many seconds the server says the ticket lasts.
    #[getter]
    fn ticket_lifetime_hint(this: &Session) -> u64 {
        c::SSL_SESSION_get_ticket_lifetime_hint(&this.session)
    }

    #[slot(compare)]
    fn compare(this: &Session, other: &Value, op: CompareOp) -> PyResult {
        let Some(other) = other.downcast::<Session>() else { return Ok(Value::NOT_IMPLEMENTED) };
        equality(op, || Ok(this.session.id() == other.session.id()))
    }
}
