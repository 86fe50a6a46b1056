//! The steps of `scheelite release`. Before its commit point a failure leaves the service as it was;
//! after that, running the command again goes on where it stopped.

use super::site::Site;
use super::{Release, my_cnf, tell};
use crate::calls::answer;
use crate::say;
use crate::signals::{HANGUP, INTERRUPT, TERMINATE, cancel_on, unless_stopped};
use anyhow::{Context, Result, anyhow, ensure};
use scheelite_config::{Secret, host_of};
use scheelite_proto::grpc::pb::Empty;
use scheelite_proto::grpc::pb::adopt::{
    Attachment, ReleasePlan, ReleaseStep, Released, Source, Standstill, Survey, Trial,
};
use scheelite_proto::{Command, Condition, NodeName};
use std::time::Duration;
use tonic::Code;

const CATCH_UP_LIMIT: Duration = Duration::from_secs(10 * 60);

struct Handover<'a> {
    site: &'a Site,
    primary: NodeName,
    replicas: Vec<NodeName>,
    source: Source,
    by_position: bool,
}

impl Release {
    pub async fn run(self) -> Result<()> {
        let site = Site::open(&self.common.conf)?;
        let password = Secret::from_file(&self.password_file)?;
        let plan = answer(site.custody().await?.plan_release(Empty {}).await)?;
        let primary: NodeName = plan.primary.parse()?;
        let survey = site.survey(&primary).await?;
        if plan.committed && !survey.tracked {
            return Ok(say!(
                "'{}' has been released already.",
                site.config.service
            )?);
        }
        let address = host_of(&site.member(&primary)?.agent_address);
        let replicas = plan.replicas.iter().map(|name| name.parse());
        let handover = Handover {
            site: &site,
            primary,
            replicas: replicas.collect::<Result<_, _>>()?,
            source: Source {
                host: self.source_host.unwrap_or_else(|| address.into()),
                port: self.source_port.map_or(survey.port, u32::from),
                user: self.user,
                password: password.expose().into(),
            },
            by_position: self.by_position,
        };
        say!("{}", plan_text(&plan, &handover.source, self.by_position))?;
        let obstacles = handover.obstacles(&plan, &survey).await;
        if !self.common.may_proceed(&obstacles)? {
            return Ok(());
        }

        let mut generation = plan.generation;
        if !plan.committed {
            handover.leave_service(&plan).await?;
            generation += 1;
        }
        tell(my_cnf::after_release(survey.mariadb));
        handover.attach_all(Released { generation }).await.context(
            "the service has ended, and not every replica follows the primary yet; \
             run the same command again when this is mended",
        )?;
        tell(format_args!(
            "'{}' is released. Its daemons touch nothing any more, and can be stopped.",
            site.config.service
        ));
        Ok(())
    }
}

fn plan_text(plan: &ReleasePlan, source: &Source, by_position: bool) -> String {
    let (primary, host, port, user) = (&plan.primary, &source.host, source.port, &source.user);
    let how = match by_position {
        true => "by file position",
        false => "by GTID if that is exact",
    };
    let mut lines = vec![format!(
        "{primary} goes on taking writes. Its commits stop waiting, and nothing will fail over."
    )];
    let follows = |name| format!("{name} will replicate from {host}:{port} as {user}, {how}.");
    lines.extend(plan.replicas.iter().map(follows));
    lines.push("The tracking schema is then dropped, through that replication.".into());
    lines.extend(plan.cautions.iter().map(|it| format!("CAUTION: {it}")));
    lines.join("\n")
}

impl Handover<'_> {
    async fn obstacles(&self, plan: &ReleasePlan, primary: &Survey) -> Vec<String> {
        let mut obstacles = match plan.committed {
            true => Vec::new(),
            false => primary.unalterable_events.clone(),
        };
        for name in &self.replicas {
            let trial = Trial {
                source: Some(self.source.clone()),
                server_id: primary.server_id,
                from: primary.binlog_end.clone().unwrap_or_default(),
            };
            let check = async {
                let own = self.site.survey(name).await?.channels;
                ensure!(
                    plan.committed || own.is_empty(),
                    "{name}: it is set up as a native replica already; remove that with RESET REPLICA ALL"
                );
                (self
                    .site
                    .ask(name, async |mut it| it.try_source(trial).await))
                .await
            };
            obstacles.extend(check.await.err().map(|cause| format!("{cause:#}")));
        }
        obstacles
    }

    async fn leave_service(&self, plan: &ReleasePlan) -> Result<()> {
        let (site, stop) = (self.site, cancel_on(&[INTERRUPT, TERMINATE, HANGUP])?);
        let Err(cause) = unless_stopped(&stop, self.stop_replicas_and_commit(plan)).await else {
            return Ok(());
        };
        let abandoned =
            async { anyhow::Ok(site.custody().await?.abandon_release(site.operator()).await) };
        match abandoned.await {
            Ok(Ok(_)) => Err(anyhow!(
                "{cause:#}\nThe release was called off, and the service goes on"
            )),
            Ok(Err(status)) if status.code() == Code::AlreadyExists => Ok(()),
            _ => Err(cause.context(
                "the replicas may be stopped; once the managers answer, run the same command again",
            )),
        }
    }

    async fn stop_replicas_and_commit(&self, plan: &ReleasePlan) -> Result<()> {
        let site = self.site;
        if plan.begun {
            answer(site.custody().await?.abandon_release(site.operator()).await)?;
        }
        // Their positions are then in this primary's binlog.
        for name in &self.replicas {
            let caught_up = Condition::CaughtUp(name.clone());
            (site.execute(Command::Wait(caught_up, CATCH_UP_LIMIT))).await?;
        }
        let step = ReleaseStep {
            actor: site.actor.clone(),
            generation: plan.generation,
        };
        answer(site.custody().await?.begin_release(step.clone()).await)?;
        say!("The service is UNPROTECTED, and its replicas are stopping.")?;
        for name in &self.replicas {
            self.place(name).await?;
        }
        answer(site.custody().await?.release(step).await).map(drop)
    }

    /// Where a replica has stopped, and its GTIDs if it is to go by them.
    async fn place(&self, name: &NodeName) -> Result<(Standstill, Option<String>)> {
        let (site, primary) = (self.site, &self.primary);
        let stopped = (site.ask(name, async |mut it| it.stand_still(Empty {}).await)).await?;
        if stopped.attached {
            return Ok((stopped, None));
        }
        ensure!(
            stopped.source == primary.as_str(),
            "{name}: its position is in the binlog of {}, not {primary}",
            stopped.source
        );
        let translation = site.ask(primary, async |mut it| it.translate(stopped.clone()).await);
        let gtids = translation
            .await
            .with_context(|| format!("placing {name}"))?
            .gtids;
        Ok((stopped, gtids.filter(|_| !self.by_position)))
    }

    async fn attach_all(&self, released: Released) -> Result<()> {
        let (site, primary) = (self.site, &self.primary);
        (site.ask(primary, async |mut it| it.let_go(released).await)).await?;
        let mut failures = Vec::new();
        for name in &self.replicas {
            let attached = self.attach(name, released).await;
            failures.extend(attached.err().map(|cause| format!("{cause:#}")));
        }
        ensure!(failures.is_empty(), "{}", failures.join("; "));
        (site.ask(primary, async |mut it| it.forget(released).await)).await?;
        Ok(())
    }

    async fn attach(&self, name: &NodeName, released: Released) -> Result<()> {
        let (stopped, gtids) = self.place(name).await?;
        let how = match (stopped.attached, &gtids) {
            (true, _) => "as it was set up before".into(),
            (false, Some(_)) => format!("by GTID, from {}", stopped.position),
            (false, None) => format!("by file position, from {}", stopped.position),
        };
        let attachment = Attachment {
            released: Some(released),
            source: Some(self.source.clone()),
            position: stopped.position,
            gtids,
        };
        (self
            .site
            .ask(name, async |mut it| it.attach(attachment).await))
        .await?;
        tell(format_args!("{name} replicates {how}"));
        Ok(())
    }
}

#[test]
fn the_plan_of_a_release() {
    let plan = ReleasePlan {
        primary: "db2".into(),
        replicas: vec!["db1".into(), "db3".into()],
        cautions: vec!["db3 has errant writes, and keeps them".into()],
        ..ReleasePlan::default()
    };
    let source = Source {
        host: "10.0.0.2".into(),
        port: 3306,
        user: "repl".into(),
        password: "never shown".into(),
    };
    let text = |flag| plan_text(&plan, &source, flag) + "\n" + &my_cnf::after_release(flag);
    insta::assert_snapshot!([false, true].map(text).join("\n\n"));
}
