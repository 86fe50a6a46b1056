//! The steps of `scheelite adopt`.

use super::plan::{self, Plan, Surveys};
use super::site::Site;
use super::{Adopt, my_cnf, tell};
use crate::calls::{answer, refusal};
use crate::say;
use crate::signals::{HANGUP, INTERRUPT, TERMINATE, cancel_on, unless_stopped};
use anyhow::{Context, Result, anyhow, bail, ensure};
use scheelite_config::Durability;
use scheelite_proto::grpc::pb::adopt::{Attempt, Conversion, Founding, Placement, StrayRequest};
use scheelite_proto::{NodeName, ProtectionState, ReplicatorState, Seqno, ServiceView};
use std::time::Duration;
use tonic::Code;

const LOOK_AGAIN: Duration = Duration::from_millis(100);
const CATCH_UP_LIMIT: Duration = Duration::from_secs(10 * 60);

impl Adopt {
    pub async fn run(self) -> Result<()> {
        let site = Site::open(&self.common.conf)?;
        let view = site.view().await?;
        if let Some(primary) = &view.primary {
            let text = format!(
                "'{}' is a service already, with {primary} as its primary",
                view.service
            );
            ensure!(!self.undo, "{text}; `scheelite release` hands it back");
            return Ok(say!("{text}.")?);
        }
        if self.undo {
            undo(&site, new_attempt(&site).await?).await?;
            return Ok(say!("Replication is as it was before `scheelite adopt`.")?);
        }

        let (mut plan, surveys) = self.make_plan(&site).await?;
        let unheard = view.nodes.iter().filter(|node| node.agent.is_none());
        (plan.obstacles)
            .extend(unheard.map(|it| format!("{}: the managers do not hear its agent", it.name)));
        show(&site, &mut plan, &surveys).await?;
        if !self.common.may_proceed(&plan.obstacles)? {
            return Ok(());
        }

        let stop = cancel_on(&[INTERRUPT, TERMINATE, HANGUP])?;
        let attempt = new_attempt(&site).await?;
        match unless_stopped(&stop, convert(&site, &plan, &surveys, attempt)).await {
            Ok(start) => commit(&site, &plan, attempt, start).await?,
            Err(cause) => {
                // Only this command could commit the attempt, so it needs no manager to go back.
                let later = begin(&site).await.ok().flatten();
                return Err(roll_back(&site, later.unwrap_or(attempt), &cause).await);
            }
        }
        tell("The service has begun. Waiting for its logs to catch up.");
        let outcome = unless_stopped(&stop, until_settled(&site)).await;
        tell(my_cnf::after_adoption(&surveys));
        let protection =
            outcome.context("the servers are adopted, and `ls` in cctrl shows how they do")?;
        tell(format_args!(
            "'{}' is adopted, and {protection}.",
            view.service
        ));
        Ok(())
    }

    async fn make_plan(&self, site: &Site) -> Result<(Plan, Surveys)> {
        let mut surveys = Surveys::new();
        for name in databases(site) {
            surveys.insert(name.clone(), site.survey(name).await?);
        }
        let primary = plan::primary(&site.config, &surveys);
        // Again, so that it has written all that the replicas said they hold.
        let source = site.survey(&primary).await?;
        surveys.insert(primary.clone(), source.clone());
        let mut plan = plan::plan(&site.config, &surveys, &primary);
        let searchable = |name: &&NodeName| surveys[*name].obstacles.is_empty();
        let replicas: Vec<_> = plan.replicas.keys().filter(searchable).cloned().collect();
        for name in &replicas {
            let request = StrayRequest {
                own_gtids: surveys[name].gtids.clone(),
                primary_gtids: source.gtids.clone(),
            };
            let strays = site.ask(name, async |mut it| it.find_strays(request).await);
            if let Some(signs) = strays.await?.description {
                plan.note_errant(name, &signs, self.accept_errant);
            }
        }
        Ok((plan, surveys))
    }
}

fn databases(site: &Site) -> impl Iterator<Item = &NodeName> {
    let members = site.config.members.iter();
    members
        .filter(|it| it.database.is_some())
        .map(|it| &it.name)
}

async fn locate(site: &Site, plan: &Plan, surveys: &Surveys) -> Result<Placement> {
    let marks = plan.marks(surveys).map_err(|why| anyhow!(why))?;
    let placement = site.ask(&plan.primary, async |mut it| it.locate(marks).await);
    placement
        .await
        .context("a replica's place cannot be found on the primary")
}

async fn show(site: &Site, plan: &mut Plan, surveys: &Surveys) -> Result<()> {
    let mut placement = Placement::default();
    if plan.obstacles.is_empty() {
        match locate(site, plan, surveys).await {
            Ok(found) => placement = found,
            Err(cause) => plan.obstacles.push(format!("{cause:#}")),
        }
    }
    Ok(say!("{}", plan.text(surveys, &placement))?)
}

/// None if there is a service. Otherwise no earlier attempt can commit any more.
async fn begin(site: &Site) -> Result<Option<Attempt>> {
    match site.custody().await?.begin_adoption(site.operator()).await {
        Ok(attempt) => Ok(Some(attempt.into_inner())),
        Err(status) if status.code() == Code::AlreadyExists => Ok(None),
        Err(status) => Err(refusal(status)),
    }
}

async fn new_attempt(site: &Site) -> Result<Attempt> {
    (begin(site).await?).context("the service has begun meanwhile")
}

/// Gives where the service is to begin in the primary's binlog.
async fn convert(site: &Site, plan: &Plan, surveys: &Surveys, attempt: Attempt) -> Result<String> {
    let primary = &plan.primary;
    let mut halted = Surveys::new();
    // The primary first, or its commits might wait for a semi-sync replica that has been stopped.
    for name in [primary].into_iter().chain(plan.replicas.keys()) {
        let survey = site.ask(name, async |mut it| it.halt(attempt).await);
        halted.insert(name.clone(), survey.await?);
    }
    let mut placement = locate(site, plan, &halted).await?;
    let enabled_events = halted.remove(primary).unwrap_or_default().enabled_events;
    for name in plan.replicas.keys().chain([primary]) {
        let place = placement.replicas.remove(name.as_str());
        let seqno = place
            .as_ref()
            .and_then(|it| Some(Seqno(it.last.as_ref()?.seqno)));
        let conversion = Conversion {
            attempt: Some(attempt),
            primary: primary.to_string(),
            halted: halted.remove(name),
            place,
            enabled_events: enabled_events.clone(),
            searched_to: surveys[name].binlog_end.clone().unwrap_or_default(),
        };
        (site.ask(name, async |mut it| it.convert(conversion).await)).await?;
        match name == primary {
            true => say!("{name} is converted; seqno 0 begins at {}", placement.start)?,
            false => say!("{name} is converted, at seqno {}", Seqno::signed(seqno))?,
        }
    }
    Ok(placement.start)
}

async fn commit(site: &Site, plan: &Plan, attempt: Attempt, start: String) -> Result<()> {
    let founding = Founding {
        actor: site.actor.clone(),
        attempt: Some(attempt),
        primary: plan.primary.to_string(),
        start,
    };
    let Err(cause) = async { answer(site.custody().await?.adopt(founding).await) }.await else {
        return Ok(());
    };
    // It may have committed all the same.
    match begin(site).await {
        Ok(None) => Ok(()),
        Ok(Some(later)) => Err(roll_back(site, later, &cause).await),
        Err(_) => Err(cause.context(
            "the replicas are stopped, and it is unknown whether the service has begun; once the managers \
             answer, run `scheelite adopt --undo`, which refuses if it has",
        )),
    }
}

async fn roll_back(site: &Site, attempt: Attempt, cause: &anyhow::Error) -> anyhow::Error {
    match undo(site, attempt).await {
        Ok(()) => anyhow!("{cause:#}\nEvery change was taken back, and replication is as it was"),
        Err(failure) => anyhow!("{cause:#}\n{failure:#}"),
    }
}

/// The replicas first, so that a primary's semi-sync comes back only when they can acknowledge.
async fn undo(site: &Site, attempt: Attempt) -> Result<()> {
    let mut surveys = Surveys::new();
    for name in databases(site) {
        surveys.extend(site.survey(name).await.map(|it| (name.clone(), it)));
    }
    let primary = plan::primary(&site.config, &surveys);
    let (mut order, mut failures) = (Vec::from_iter(databases(site)), Vec::new());
    order.sort_by_key(|name| **name == primary);
    for name in order {
        let undone = site.ask(name, async |mut it| it.undo(attempt).await).await;
        failures.extend(undone.err().map(|cause| format!("{cause:#}")));
    }
    ensure!(
        failures.is_empty(),
        "Not every change could be taken back; run `scheelite adopt --undo` when this is mended: {}",
        failures.join("; ")
    );
    Ok(())
}

async fn until_settled(site: &Site) -> Result<ProtectionState> {
    let config = &site.config;
    let protects = config.durability != Durability::Async && config.members.len() > 1;
    let settled = async {
        loop {
            let view = site.view().await?;
            if is_at_work(&view)? && (!protects || view.protection == ProtectionState::Protected) {
                return Ok(view.protection);
            }
            tokio::time::sleep(LOOK_AGAIN).await;
        }
    };
    let outcome = tokio::time::timeout(CATCH_UP_LIMIT, settled).await;
    outcome.context("the logs have not caught up yet")?
}

fn is_at_work(view: &ServiceView) -> Result<bool> {
    let mut online = view.operation.is_none();
    for node in &view.nodes {
        if let Some(fault) = node.agent.as_ref().and_then(|agent| agent.fault()) {
            bail!(
                "the replicator of {} has stopped: {}",
                node.name,
                fault.message
            );
        }
        online &=
            node.agent.as_ref().map(|agent| agent.replicator) == Some(ReplicatorState::Online);
    }
    Ok(online)
}
