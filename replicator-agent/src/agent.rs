//! What the agent's tasks share.

use crate::disks::Disks;
use crate::errant::Lookout;
use crate::extract::{Lead, numbering::Numbering};
use crate::lease::Lease;
use crate::protocol::fence::Fence;
use crate::protocol::stance::{Stance, stance};
use crate::server::Server;
use crate::stage::Stage;
use crate::store::{ServerFiles, Store};
use crate::trouble::{Result, Trouble};
use scheelite_config::{Config, Member};
use scheelite_proto::grpc::pb::repair_client::RepairClient;
use scheelite_proto::grpc::pb::{log_client::LogClient, peer_client::PeerClient};
use scheelite_proto::grpc::{Channel, Channels};
use scheelite_proto::{Generation, Link, NodeName, Notice, SealAnswer, Seqno, Timestamp};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Instant;
use tokio::sync::{Mutex, watch};

pub struct Agent {
    /// As it was at the start.
    pub config: Arc<Config>,
    pub name: NodeName,
    pub data_dir: PathBuf,
    pub thl_dir: PathBuf,
    pub store: Store,
    /// None on a witness.
    pub server: Option<Server>,
    /// Extracts on a primary, and receives elsewhere.
    pub log_stage: Stage,
    pub apply_stage: Stage,
    /// Held by whatever appends to the log or acknowledges it. Having it after a seal means that
    /// all of that has stopped.
    pub log_turn: Mutex<()>,
    /// The answer to a seal is final, so a repeated seal gets the same one.
    pub seal_answer: Mutex<Option<(Generation, SealAnswer)>>,
    /// Present while this agent extracts for its own reign.
    pub lead: watch::Sender<Option<Arc<Lead>>>,
    /// The highest seqno that the newest generation's primary has told this follower is committed.
    pub committed: watch::Sender<(Generation, Option<Seqno>)>,
    pub applied: watch::Sender<Applied>,
    /// The last refusal that the follower met was for want of records.
    pub refused_for_want: AtomicBool,
    pub unmatched: AtomicBool,
    pub lookout: Lookout,
    pub copies: crate::provision::Copies,
    pub notices: watch::Sender<Vec<Notice>>,
    pub disks: watch::Sender<Disks>,
    pub stopping: watch::Sender<bool>,
    pub started: Instant,
    pub lease: Lease,
    pub meters: crate::meters::Meters,
    pub numbering: Numbering,
    /// With the members as the file has them now.
    listed: watch::Receiver<Arc<Config>>,
    agents: Channels,
    managers: Channels,
}

/// The last transaction that the database is known to hold.
#[derive(Debug, Clone, Default)]
pub struct Applied {
    pub link: Option<Link>,
    pub latency_millis: Option<u64>,
    /// The commit time of what is being applied now.
    pub working_on: Option<Timestamp>,
}

impl Applied {
    pub fn just_now(link: Link, commit_time: Timestamp) -> Self {
        let latency_millis = Some(Timestamp::now().millis_since(commit_time));
        Self {
            link: Some(link),
            latency_millis,
            working_on: None,
        }
    }

    /// It keeps growing while a lock or a long statement holds the applier up.
    pub fn lag_millis(&self) -> Option<u64> {
        self.latency_millis.max(self.backlog_millis())
    }

    pub fn backlog_millis(&self) -> Option<u64> {
        (self.working_on).map(|since| Timestamp::now().millis_since(since))
    }

    pub fn seqno(&self) -> Option<Seqno> {
        self.link.as_ref().map(|link| link.seqno)
    }
}

impl Agent {
    pub fn open(listed: watch::Receiver<Arc<Config>>, member: &Member) -> anyhow::Result<Self> {
        let config = listed.borrow().clone();
        Ok(Self {
            name: member.name.clone(),
            data_dir: member.data_dir.clone(),
            thl_dir: member.thl_dir.clone(),
            store: Store::open(member, config.thl_file_size)?,
            server: (member.database.clone())
                .map(|database| Server::new(database, &config))
                .transpose()?,
            log_stage: Stage::new("log"),
            apply_stage: Stage::new("apply"),
            log_turn: Mutex::default(),
            seal_answer: Mutex::default(),
            lead: watch::Sender::default(),
            committed: watch::Sender::default(),
            applied: watch::Sender::default(),
            refused_for_want: AtomicBool::default(),
            unmatched: AtomicBool::default(),
            lookout: Lookout::default(),
            copies: Default::default(),
            notices: watch::Sender::default(),
            disks: watch::Sender::default(),
            stopping: watch::Sender::default(),
            started: Instant::now(),
            lease: Lease::default(),
            meters: Default::default(),
            numbering: Numbering::open(&member.data_dir)?,
            listed,
            agents: Channels::new(&config.service, config.tls()),
            managers: Channels::new(&config.service, config.tls()),
            config,
        })
    }

    pub fn fence(&self) -> Arc<Fence> {
        self.store.fence.borrow().clone()
    }

    /// Once a reign has ended, the history alone says how much of it was committed.
    pub fn known_committed(&self) -> Option<Seqno> {
        let ((generation, told), fence) = (*self.committed.borrow(), self.fence());
        let history = &fence.directive.history;
        (history.committed()).max(told.filter(|_| history.limit(generation).is_none()))
    }

    /// From the primary of `generation`. What is known already is not taken back.
    pub fn note_committed(&self, generation: Generation, seqno: Option<Seqno>) {
        let told = (generation, seqno);
        (self.committed)
            .send_if_modified(|known| told > std::mem::replace(known, told.max(*known)));
    }

    pub fn stance(&self) -> Stance {
        stance(&self.fence(), &self.name)
    }

    pub async fn until(&self, condition: impl Fn(&Stance) -> bool) -> Result<Stance> {
        let mut fence = self.store.fence.clone();
        let fence = fence
            .wait_for(|fence| condition(&stance(fence, &self.name)))
            .await?;
        Ok(stance(&fence, &self.name))
    }

    /// Runs `work` for as long as the agent stays sealed at `generation`.
    pub async fn during<T>(
        &self,
        generation: Generation,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let superseded = |fence: &Fence| {
            let sealed = fence.sealed();
            let why = || format!("generation {generation} is not in force; {sealed} is");
            fence.admit(generation).is_err().then(why)
        };
        self.unless(superseded, work).await
    }

    /// Runs `work` until `objection` finds something in the fence, and fails with that.
    pub async fn unless<T>(
        &self,
        objection: impl Fn(&Fence) -> Option<String>,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let mut fence = self.store.fence.clone();
        let refused = async {
            let fence = fence.wait_for(|fence| objection(fence).is_some()).await?;
            Err(Trouble::Lasting(objection(&fence).unwrap_or_default()))
        };
        tokio::select! {
            biased;
            refusal = refused => refusal,
            outcome = work => outcome,
        }
    }

    /// For the audit log, as an alarm.
    pub fn raise(&self, text: String) {
        /// Every report carries them all.
        const MOST_NOTICES: usize = 16;
        tracing::warn!("{text}");
        let id = rand::random();
        self.notices.send_modify(|notices| {
            notices.drain(..notices.len().saturating_sub(MOST_NOTICES - 1));
            notices.push(Notice { id, text });
        });
    }

    /// As the file has it now.
    pub fn listed_member(&self, node: &NodeName) -> Option<Member> {
        self.listed.borrow().member(node).cloned()
    }

    pub fn server(&self) -> Result<&Server> {
        let witness =
            || Trouble::Lasting(format!("{} is a witness and has no database", self.name));
        self.server.as_ref().ok_or_else(witness)
    }

    pub async fn server_files(&self) -> Result<ServerFiles> {
        let files = self.store.run(|vault| Ok(vault.server_files())).await?;
        files.ok_or_else(|| Trouble::passing("the server has not yet told where its binlog is"))
    }

    pub fn peer(&self, node: &NodeName) -> Result<LogClient<Channel>> {
        self.channel(node).map(LogClient::new)
    }

    pub fn repairer(&self, node: &NodeName) -> Result<RepairClient<Channel>> {
        self.channel(node).map(RepairClient::new)
    }

    /// To that node's agent.
    pub fn channel(&self, node: &NodeName) -> Result<Channel> {
        let listed = self.listed.borrow();
        let address = listed.member(node).map(|it| &*it.agent_address);
        Ok(self.agents.to(node, address)?)
    }

    pub fn manager(&self, node: &NodeName) -> Result<PeerClient<Channel>> {
        let listed = self.listed.borrow();
        let address = listed.member(node).map(|it| &*it.manager_address);
        Ok(PeerClient::new(self.managers.to(node, address)?))
    }
}
