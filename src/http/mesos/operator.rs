//! `POST /api/v1`.

use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};

use super::conventions::{Called, aside_if, invalid};
use super::reading::Reader;
use super::watch;
use crate::allocator::{Command, Context, ErrorKind};
use crate::engine::WriteError;
use crate::mesos::messages::master::{Call, CallType};
use crate::mesos::operator::{self, Read, Write};
use crate::protocol::Problem;

pub async fn call(reader: Reader, called: Called<Call>) -> Result<Response, Problem> {
    let Called { message: call, reply_in, is_large } = called;
    let (kind, caller) = (call.r#type(), &reader.client.caller);
    if let Some(cure) = operator::instead_of(kind) {
        let detail = format!("{} is not served: {cure}", kind.name());
        return Err(Problem::new(StatusCode::NOT_IMPLEMENTED, "not_served", detail));
    }
    match (kind, Read::of(kind)) {
        (CallType::UNKNOWN, _) => Err(invalid("a call needs a known \"type\", such as GET_STATE")),
        (CallType::SUBSCRIBE, _) => watch::subscribe(reader, reply_in).await,
        (_, Some(read)) => {
            let reply =
                reader.read(read.is_long(), move |view| view.reply(read, reply_in)).await??;
            let reply = reader.app.unsent.count(reply.into())?;
            Ok(([(header::CONTENT_TYPE, reply_in.media_type())], reply).into_response())
        }
        // Before a refusal could tell it which agents there are.
        _ if caller.is_viewer() || caller.is_framework() && kind != CallType::TEARDOWN => {
            Err(caller.may_not(format!("call {}", kind.name())).into())
        }
        _ => {
            let (state, now) = (reader.app.engine.snapshot(), reader.app.engine.now());
            let write = aside_if(is_large, move || Write::of(*call, &state, now)).await?;
            carry_out(&reader, write.map_err(invalid)?).await
        }
    }
}

pub async fn carry_out(reader: &Reader, write: Write) -> Result<Response, Problem> {
    let context = Context { caller: reader.client.caller.clone(), ..write.context };
    let is_deletion = matches!(write.command, Command::Agent(_)) && context.force;
    match reader.app.engine.exchange(write.command, context, false).await {
        Ok(_) if write.is_operation => Ok(StatusCode::ACCEPTED.into_response()),
        Ok(_) => Ok(StatusCode::OK.into_response()),
        // Mesos's statuses for these are not the REST API's.
        Err(WriteError::Refused(error)) => Err(match error.kind {
            ErrorKind::NeedsForce => invalid(format!("{error}, or send \"force\": true")),
            ErrorKind::NotFound if !is_deletion => invalid(error),
            _ => error.into(),
        }),
        Err(error) => Err(error.into()),
    }
}
