//! A daemon's gRPC port, which lets each caller do what its certificate allows.

use super::about::About;
use super::link::{self, Caller};
use super::{Addressee, Tls, pb, server};
use crate::{Identity, ServiceName};
use tonic::body::Body;
use tonic::codegen::http;
use tonic::service::{InterceptorLayer, Routes};
use tonic::transport::server::TcpIncoming;
use tonic::{Request, Status};
use tower::util::MapRequestLayer;

/// An interceptor does not see the request's URI.
#[derive(Clone)]
struct Path(String);

pub async fn serve(
    incoming: TcpIncoming,
    me: Addressee,
    tls: Tls,
    routes: Routes,
) -> Result<(), tonic::transport::Error> {
    let note_path = |mut request: http::Request<Body>| {
        let path = Path(request.uri().path().to_owned());
        request.extensions_mut().insert(path);
        request
    };
    let service = me.service.clone();
    let guard = move |request: Request<()>| {
        let extensions = request.extensions();
        let (caller, Path(path)) = (extensions.get().zip(extensions.get()))
            .ok_or_else(|| Status::internal("the caller is unknown"))?;
        admit(&service, caller, path).map_err(Status::permission_denied)?;
        Ok(request)
    };
    let about = pb::about_server::AboutServer::new(About(tls.clone()));
    server()
        .layer(MapRequestLayer::new(note_path))
        .layer(InterceptorLayer::new(guard))
        .layer(InterceptorLayer::new(me.doorkeeper()))
        .add_routes(routes.add_service(about))
        .serve_with_incoming(link::accept_all(incoming, tls))
        .await
}

/// None if the service has no TLS.
pub fn identity<T>(request: &Request<T>) -> Option<&Identity> {
    match request.extensions().get()? {
        Caller::Certified(identity) => identity.as_ref(),
        Caller::Anyone => None,
    }
}

fn admit(service: &ServiceName, caller: &Caller, path: &str) -> Result<(), String> {
    match caller {
        Caller::Anyone => Ok(()),
        Caller::Certified(None) => Err(format!(
            "the certificate names no service and role; its subject needs O={service}, an OU such as operator, and a CN"
        )),
        Caller::Certified(Some(it)) if it.service != *service => Err(format!(
            "the certificate of {} is for the service {}, and this is {service}",
            it.name, it.service
        )),
        Caller::Certified(Some(it)) if !it.holder.may_call(path) => {
            let call = path.rsplit('.').next().unwrap_or(path);
            Err(it.refusal(&format!("call {call}")))
        }
        Caller::Certified(Some(_)) => Ok(()),
    }
}
