//! A plan in words.

use super::{Origin, Plan, Surveys};
use scheelite_proto::NodeName;
use scheelite_proto::grpc::pb::adopt::{Place, Placement, Survey};

const ORDER: &str = "The replicas are converted first. The service then begins UNPROTECTED, and \
    commits wait for its logs only once these have caught up.";

impl Plan {
    /// What the operator agrees to. The obstacles are the command's error instead.
    pub fn text(&self, surveys: &Surveys, placement: &Placement) -> String {
        let describe = |(name, survey): (&NodeName, _)| {
            self.describe(name, survey, placement.replicas.get(name.as_str()))
        };
        let mut lines: Vec<_> = surveys.iter().map(describe).collect();
        lines.push(ORDER.into());
        lines.extend(self.cautions.iter().map(|it| format!("CAUTION: {it}")));
        lines.join("\n")
    }

    /// What will be done to one server, under a line that says what it is.
    fn describe(&self, name: &NodeName, survey: &Survey, place: Option<&Place>) -> String {
        let (origin, replica) = (self.replicas.get(name), *name != self.primary);
        let channel = survey.channels.first();
        let mark = channel.and_then(|it| it.mark.as_ref());
        let mut heading = format!("{name} ({}) ", survey.version);
        heading += match origin {
            None if replica => "is no replica that can be adopted",
            None => "is the primary",
            Some(Origin::Tungsten) => "is a Tungsten replica",
            Some(_) if mark.is_some_and(|it| it.executed.is_some()) => {
                "replicates by file position"
            }
            Some(_) => "replicates by GTID",
        };
        let mut steps = Vec::new();
        if let Some(place) = place {
            heading += &format!(", and lacks {} transaction(s)", place.lacking);
            steps.extend((place.beyond_gap > 0).then(|| {
                let held = place.beyond_gap;
                format!("close its gaps, passing over the {held} transaction(s) that it holds beyond them")
            }));
        }
        steps.extend((survey.semi_sync).then(|| "turn its semi-sync off for now".to_owned()));
        if let Some(channel) = channel.filter(|_| replica) {
            steps.extend((!channel.gaps.is_empty()).then(|| {
                let ends = channel.gaps.join(", ");
                format!("close from its relay logs the gaps that its workers left before {ends}")
            }));
            steps.push(
                "stop its native replication, and remove it once the service has begun".into(),
            );
        }
        steps.extend((survey.lacks_plugin).then(|| "install semisync_source.so".to_owned()));
        let settings = survey.settings.iter();
        steps.extend(
            settings
                .filter(|it| replica || !it.replica_only)
                .map(|it| format!("set {} from {} to {}", it.name, it.found, it.wanted)),
        );
        steps.extend(
            (survey.tungsten.is_some()).then(|| "rename Tungsten's tracking tables".to_owned()),
        );
        steps.push("create the tracking schema, unlogged".into());
        [vec![heading], steps].concat().join("\n  - ")
    }
}
