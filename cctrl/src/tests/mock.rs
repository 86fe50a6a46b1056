//! A manager that plays back the replies it is given, and records what it is asked.

use super::fixtures;
use scheelite_proto::grpc::pb::manager_server::{Manager, ManagerServer};
use scheelite_proto::grpc::{self, Addressee, FromWire, IntoWire, pb};
use scheelite_proto::{CommandRequest, Progress, ServiceView};
use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use tokio::net::TcpSocket;
use tokio::runtime::Runtime;
use tokio_stream::StreamExt;
use tonic::codegen::BoxStream;
use tonic::transport::server::TcpIncoming;
use tonic::{Request, Response, Status};

pub struct Mock {
    pub port: u16,
    state: Arc<Mutex<State>>,
    runtime: Option<Runtime>,
    /// Bound and never listening, so that the port is still ours once the manager is dead.
    _reservation: TcpSocket,
    unattended: Option<std::net::TcpListener>,
}

struct State {
    view: ServiceView,
    replies: VecDeque<Vec<Result<Progress, Status>>>,
    requests: Vec<CommandRequest>,
}

fn bound(port: u16) -> TcpSocket {
    let socket = TcpSocket::new_v4().unwrap();
    socket.set_reuseport(true).unwrap();
    socket.bind(([127, 0, 0, 1], port).into()).unwrap();
    socket
}

impl Mock {
    pub fn start(node: &str) -> Self {
        let reservation = bound(0);
        let view = ServiceView {
            manager: fixtures::name(node),
            ..fixtures::healthy()
        };
        let doorkeeper = Addressee::node(&view.service, &view.manager).doorkeeper();
        let state = Arc::new(Mutex::new(State {
            view,
            replies: VecDeque::new(),
            requests: Vec::new(),
        }));
        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        let runtime = runtime.worker_threads(1).enable_all().build().unwrap();
        let port = reservation.local_addr().unwrap().port();
        let listener = runtime.block_on(async { bound(port).listen(16).unwrap() });
        let service = ManagerServer::with_interceptor(Service(state.clone()), doorkeeper);
        let incoming = TcpIncoming::from(listener).with_nodelay(Some(true));
        runtime.spawn(grpc::server().serve_with_incoming(service, incoming));
        Self {
            port,
            state,
            runtime: Some(runtime),
            _reservation: reservation,
            unattended: None,
        }
    }

    pub fn change_view(&self, change: impl FnOnce(&mut ServiceView)) {
        change(&mut self.state.lock().unwrap().view);
    }

    /// Queues the reply to one command. After its last message the call stays open.
    pub fn will_say(&self, reply: impl IntoIterator<Item = Progress>) {
        let reply = reply.into_iter().map(Ok).collect();
        self.state.lock().unwrap().replies.push_back(reply);
    }

    /// Queues a reply that is an error of the call itself.
    pub fn will_break(&self) {
        let reply = vec![Err(Status::unavailable("shutting down"))];
        self.state.lock().unwrap().replies.push_back(reply);
    }

    pub fn requests(&self) -> Vec<CommandRequest> {
        self.state.lock().unwrap().requests.clone()
    }

    /// Closes every connection and refuses new ones.
    pub fn kill(&mut self) {
        self.runtime = None;
    }

    /// From now on connections are accepted by the kernel and never read, as a stopped process's are.
    pub fn hang(&mut self) {
        let runtime = self.runtime.take().unwrap();
        let listener = runtime.block_on(async { bound(self.port).listen(16)?.into_std() });
        self.unattended = Some(listener.unwrap());
    }
}

struct Service(Arc<Mutex<State>>);

type Answer<T> = Result<Response<T>, Status>;

#[tonic::async_trait]
impl Manager for Service {
    type ExecuteStream = BoxStream<pb::Progress>;

    async fn status(&self, _: Request<pb::Empty>) -> Answer<pb::ServiceView> {
        let view = self.0.lock().unwrap().view.clone();
        Ok(Response::new(view.into_wire()))
    }

    async fn events(&self, request: Request<pb::EventsRequest>) -> Answer<pb::EventList> {
        let mut events = fixtures::events();
        let older = events
            .len()
            .saturating_sub(request.get_ref().limit as usize);
        Ok(Response::new(pb::EventList {
            events: events.split_off(older).into_wire(),
            stale: self.0.lock().unwrap().view.stale.clone(),
        }))
    }

    async fn execute(&self, request: Request<pb::CommandRequest>) -> Answer<Self::ExecuteStream> {
        let mut state = self.0.lock().unwrap();
        let request = CommandRequest::from_wire(request.into_inner())?;
        state.requests.push(request);
        let reply = state.replies.pop_front();
        let reply = reply.ok_or_else(|| Status::internal("the test expected no command"))?;
        let messages = tokio_stream::iter(reply).map(|message| message.map(Progress::into_wire));
        let open = messages.chain(tokio_stream::pending());
        Ok(Response::new(Box::pin(open)))
    }
}
