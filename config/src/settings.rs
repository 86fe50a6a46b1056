//! Which section speaks for whom: the service's beats `[defaults]`, and a host's beats both.

use crate::{
    Problem,
    error::Fault,
    ini::{Entry, Section},
    keys::Key,
    suggest,
};
use scheelite_proto::{NodeName, ServiceName};

const DEFAULTS: &str = "defaults";

pub(crate) struct Settings<'a> {
    pub service: ServiceName,
    sections: Vec<Section<'a>>,
}

impl<'a> Settings<'a> {
    pub fn new(sections: Vec<Section<'a>>) -> Result<Self, Fault> {
        let service = service(&sections)?;
        let settings = Self { service, sections };
        for section in &settings.sections {
            settings.check_section(section)?;
        }
        Ok(settings)
    }

    fn check_section(&self, section: &Section) -> Result<(), Fault> {
        let shared = [DEFAULTS, self.service.as_str()];
        if shared.contains(&section.name.as_str()) {
            return Ok(());
        }
        if !section.name.contains('.') {
            return Err(self.unknown(section, suggest(&section.name, shared)));
        }
        match section
            .entries
            .iter()
            .find(|entry| !entry.key.is_per_host())
        {
            Some(entry) => {
                let problem = Problem::NotAHostKey(self.service.clone());
                Err(at(&section.name, entry, problem))
            }
            None => Ok(()),
        }
    }

    /// Refuses a per-host section that is for none of `members`.
    pub fn check_hosts(&self, members: &[NodeName]) -> Result<(), Fault> {
        let known: Vec<_> = members.iter().map(|name| self.host_section(name)).collect();
        let stray =
            |section: &&Section| section.name.contains('.') && !known.contains(&section.name);
        match self.sections.iter().find(stray) {
            Some(section) => {
                let nearest = suggest(&section.name, known.iter().map(String::as_str));
                Err(self.unknown(section, nearest))
            }
            None => Ok(()),
        }
    }

    fn unknown(&self, section: &Section, nearest: Option<&str>) -> Fault {
        let problem = Problem::UnknownSection {
            service: self.service.clone(),
            suggestion: nearest.map(|name| format!("[{name}]")),
        };
        Fault::from(problem)
            .section(&section.name)
            .line(section.line)
    }

    fn host_section(&self, member: &NodeName) -> String {
        format!("{}.{member}", self.service)
    }

    /// The settings of one member, or with `None` those of the service.
    pub fn scope(&self, member: Option<&NodeName>) -> Scope<'_> {
        let mut layers = vec![DEFAULTS.to_owned(), self.service.to_string()];
        layers.extend(member.map(|name| self.host_section(name)));
        Scope {
            settings: self,
            layers,
        }
    }
}

/// Where several sections could be the service's, picks the one that leaves the others to be
/// reported as the mistakes.
fn service(sections: &[Section]) -> Result<ServiceName, Fault> {
    let unlikelihood = |section: &&Section| {
        let lists_members = section
            .entries
            .iter()
            .any(|entry| entry.key == Key::Members);
        (suggest(&section.name, [DEFAULTS]).is_some(), !lists_members)
    };
    let section = sections
        .iter()
        .filter(|section| section.name != DEFAULTS && !section.name.contains('.'))
        .min_by_key(unlikelihood)
        .ok_or(Problem::NoService)?;
    section.name.parse().map_err(|error| {
        let fault = Fault::from(Problem::from(error));
        fault.section(&section.name).line(section.line)
    })
}

fn at(section: &str, entry: &Entry, problem: Problem) -> Fault {
    Fault::from(problem)
        .section(section)
        .key(entry.key)
        .line(entry.line)
}

pub(crate) struct Scope<'a> {
    settings: &'a Settings<'a>,
    /// Section names, the most specific last.
    layers: Vec<String>,
}

impl Scope<'_> {
    /// The value that wins. Those that it overrides must be valid too.
    pub fn optional<T: PartialEq>(
        &self,
        key: Key,
        parse: impl Fn(&str) -> Result<T, Problem>,
    ) -> Result<Option<T>, Fault> {
        let mut winner: Option<(&str, usize, T)> = None;
        for (section, entry) in self.entries(key) {
            let value = parse(entry.value).map_err(|problem| at(section, entry, problem))?;
            if let Some((same, first_line, earlier)) = winner
                && same == section
                && earlier != value
            {
                return Err(at(section, entry, Problem::Conflict { first_line }));
            }
            winner = Some((section, entry.line, value));
        }
        Ok(winner.map(|(_, _, value)| value))
    }

    /// The value that wins, else the key's default, else an error.
    pub fn get<T: PartialEq>(
        &self,
        key: Key,
        parse: impl Fn(&str) -> Result<T, Problem>,
    ) -> Result<T, Fault> {
        if let Some(value) = self.optional(key, &parse)? {
            return Ok(value);
        }
        let default = key.default_text().ok_or(Problem::Missing);
        default
            .and_then(parse)
            .map_err(|problem| self.blame(key, problem))
    }

    /// Places `problem` on the line that sets `key`, or in the section that could.
    pub fn blame(&self, key: Key, problem: Problem) -> Fault {
        match self.entries(key).last() {
            Some((section, entry)) => at(section, entry, problem),
            None => {
                let section = self.layers.last().map_or(DEFAULTS, String::as_str);
                Fault::from(problem).section(section).key(key)
            }
        }
    }

    fn entries(&self, key: Key) -> impl Iterator<Item = (&str, &Entry<'_>)> {
        let sections = &self.settings.sections;
        self.layers
            .iter()
            .flat_map(move |layer| {
                sections
                    .iter()
                    .filter(move |section| section.name == *layer)
            })
            .flat_map(|section| {
                section
                    .entries
                    .iter()
                    .map(|entry| (section.name.as_str(), entry))
            })
            .filter(move |(_, entry)| entry.key == key)
    }
}
