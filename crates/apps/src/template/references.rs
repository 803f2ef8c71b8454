//! What `Ref`, `Fn::GetAtt` and `Fn::ImportValue` give, and the names that resources have here.

use dandori_asl::as_text;
use dandori_asl::source::Lack;
use dandori_asl::source::placeholder;
use serde_json::Value;

use super::{Kind, Resource, Scope, known_text, members};
use crate::{ResourceKind, Surroundings};

/// Of a state machine or a queue.
pub(crate) const LONGEST_NAME: usize = 80;

/// `STACK-ID`, cut to fit. Nested stacks and CDK's ids differ at their ends, so those are kept.
pub(crate) fn qualify(stack: &str, id: &str, longest: usize) -> String {
    let end_of = |text: &str, room: usize| {
        text[text.ceil_char_boundary(text.len().saturating_sub(room))..].to_owned()
    };
    let id = end_of(id, longest - 10);
    format!("{}-{id}", end_of(stack, longest - id.len() - 1).trim_matches('-'))
}

impl<'a> Scope<'a> {
    /// The value of `Name` or `Name.Attribute`.
    pub(super) fn reference(self, name: &str) -> Value {
        let (id, attribute) = name.split_once('.').unwrap_or((name, "Ref"));
        let known = self.indirectly(|| {
            self.parameter(name).or_else(|| self.attribute(self.resource(id)?, attribute))
        });
        known.unwrap_or_else(|| {
            let template = &self.stack().template;
            let is_declared = self.resource(id).is_some()
                || template["Parameters"].get(id).is_some()
                || self.stack().lacking.contains_key(name)
                || id.starts_with("AWS::");
            // SAM and Serverless add resources of their own, such as an API and each function's role.
            let is_generated = template.get("Transform").is_some()
                && ["Serverless", "ApiGateway", "HttpApi", "Role"].iter().any(|it| id.contains(it));
            match is_generated && !is_declared && self.is_local() {
                true => self.stand_in("local", id, attribute).into(),
                false if is_declared || is_generated => self.lack(name, Lack::UntilDeployed),
                false => self.lack(name, Lack::Undeclared),
            }
        })
    }

    /// The value that one of the app's stacks exports under this name.
    pub(super) fn import(self, name: &str) -> Value {
        let exported = |scope: Scope| {
            let mut outputs = members(&scope.stack().template["Outputs"]).map(|(_, it)| it);
            let output = outputs.find(|it| scope.resolve(&it["Export"]["Name"]) == name)?;
            Some(scope.resolve(&output["Value"]))
        };
        self.search_stacks(name, exported)
    }

    /// An output of one of the app's stacks, which need not export it.
    pub(super) fn stack_output(self, stack: &str, output: &str) -> Value {
        let own = |scope: Scope| scope.output(output).filter(|_| scope.stack().name == stack);
        self.search_stacks(&format!("{stack}.{output}"), own)
    }

    /// The value of `SERVICE:KEY` in SSM or Secrets Manager, which is known if the app itself
    /// declares that parameter.
    pub(super) fn stored(self, reference: &str) -> Value {
        let name = reference.replace(|it: char| !placeholder::is_name_character(it), "-");
        self.search_stacks(&name, |scope| scope.declared_parameter(reference.strip_prefix("ssm:")?))
    }

    fn declared_parameter(self, name: &str) -> Option<Value> {
        let mut resources = self.stack().resources.values();
        let is_wanted = |it: &&Resource| {
            it.kind == Kind::Emulated(ResourceKind::Parameter)
                && self.given_name(it).as_deref() == Some(name)
        };
        Some(self.property(resources.find(is_wanted)?, &["Value"]))
    }

    /// What `--set` gives `name`, or else what one of the stacks does, or else a placeholder.
    fn search_stacks(self, name: &str, search: impl FnMut(Self) -> Option<Value>) -> Value {
        let given = self.evaluator.values.get(name).cloned();
        given
            .or_else(|| self.indirectly(|| self.evaluator.scopes().find_map(search)))
            .unwrap_or_else(|| self.lack(name, Lack::UntilDeployed))
    }

    pub fn resource(self, id: &str) -> Option<&'a Resource> {
        let stack = self.stack();
        stack.resources.get(id).or_else(|| stack.resources.get(stack.synonyms.get(id)?))
    }

    fn is_local(self) -> bool {
        self.evaluator.options.surroundings != Surroundings::Deployed
    }

    fn parameter(self, name: &str) -> Option<Value> {
        let stack = self.stack();
        let declaration = &stack.template["Parameters"][name];
        let kind = declaration["Type"].as_str().unwrap_or_default();
        let passed = stack.parent.as_ref().and_then(|(index, id)| {
            let outer = self.evaluator.scope(*index);
            Some(outer.resolve(outer.resource(id)?.properties["Parameters"].get(name)?))
        });
        let from_files =
            passed.as_ref().or(stack.parameters.get(name)).or(declaration.get("Default"));
        // What the files give for an SSM parameter is where to look, not the value.
        let is_stored = kind.starts_with("AWS::SSM::Parameter::Value");
        let stored = from_files.filter(|_| is_stored).and_then(|key| {
            self.evaluator.scopes().find_map(|scope| scope.declared_parameter(key.as_str()?))
        });
        let from_files = if is_stored { stored.as_ref() } else { from_files };
        let given =
            self.evaluator.values.get(name).filter(|_| passed.is_none() || from_files.is_none());
        let Some(value) = given.or(from_files) else {
            let has_name = name == "AWS::StackName" && (stack.is_name_certain || self.is_local());
            return has_name.then(|| stack.name.clone().into());
        };
        let text = as_text(value);
        let is_list = kind == "CommaDelimitedList" || kind.contains("List<");
        Some(match is_list && super::is_known(&text) {
            true if value.is_array() => value.clone(),
            true => text.split(',').map(str::trim).take_while(|_| self.spend(0)).collect(),
            false => text.into(),
        })
    }

    fn pseudo(self, name: &str) -> String {
        self.evaluator.values.get(name).map(as_text).unwrap_or_default()
    }

    fn arn(self, service: &str, rest: &str) -> String {
        let [partition, region, account] =
            ["AWS::Partition", "AWS::Region", "AWS::AccountId"].map(|name| self.pseudo(name));
        format!("arn:{partition}:{service}:{region}:{account}:{rest}")
    }

    /// CDK spells out the region and account of a stack that has them. Away from AWS, such an ARN
    /// means what is here.
    pub(super) fn relocate(self, text: &str) -> String {
        let stack = self.stack();
        match (&stack.region, &stack.account) {
            (Some(region), Some(account)) if self.is_local() && text.contains(account) => {
                let here =
                    format!(":{}:{}:", self.pseudo("AWS::Region"), self.pseudo("AWS::AccountId"));
                text.replace(&format!(":{region}:{account}:"), &here)
            }
            _ => text.to_owned(),
        }
    }

    pub fn attribute(self, resource: &Resource, attribute: &str) -> Option<Value> {
        let name = || self.name(resource);
        let target = |keys: &[&str]| known_text(&self.property(resource, keys));
        let text = match (resource.kind, attribute) {
            (Kind::Function, "Ref") | (Kind::Machine | Kind::Activity, "Name") => name(),
            // The number of a version is not known, and any version runs the same code here.
            (Kind::Function, "Arn" | "Version") => {
                self.arn("lambda", &format!("function:{}", name()))
            }
            (Kind::Function, "Alias") => self
                .arn("lambda", &format!("function:{}:{}", name(), target(&["AutoPublishAlias"])?)),
            (Kind::Function, "Version.Version") | (Kind::FunctionVersion, "Version") => "1".into(),
            (Kind::FunctionVersion | Kind::FunctionAlias, "Ref" | "AliasArn" | "FunctionArn") => {
                let function = target(&["FunctionName"])?;
                let alias = target(&["Name"]).map(|it| format!(":{it}")).unwrap_or_default();
                let function = function.rsplit("function:").next()?;
                self.arn("lambda", &format!("function:{function}{alias}"))
            }
            (Kind::Layer, _) => {
                self.arn("lambda", &format!("layer:{}-{}:1", self.stack().name, resource.id))
            }
            (Kind::Machine, "Ref" | "Arn") => {
                self.arn("states", &format!("stateMachine:{}", name()))
            }
            (Kind::Machine, "StateMachineRevisionId") => "INITIAL".into(),
            (Kind::MachineVersion, "Ref" | "Arn") => target(&["StateMachineArn"])?,
            (Kind::MachineAlias, "Ref" | "Arn") => {
                let routing =
                    self.property(resource, &["DeploymentPreference", "RoutingConfiguration"]);
                let version = &super::items(&routing).first()?["StateMachineVersionArn"];
                let alias = target(&["Name"]).unwrap_or_else(|| resource.id.clone());
                format!("{}:{alias}", known_text(version)?)
            }
            (Kind::Activity, "Ref" | "Arn") => self.arn("states", &format!("activity:{}", name())),
            (Kind::Stack, _) => {
                return self.nested(resource)?.output(attribute.strip_prefix("Outputs.")?);
            }
            (Kind::Emulated(ResourceKind::Parameter), "Value") => target(&["Value"])?,
            (Kind::Emulated(kind), _) => {
                let name = self.given_name(resource).or_else(|| self.is_local().then(name))?;
                self.attribute_of(kind, name, attribute)?
            }
            (_, "Name") if !self.is_local() => self.given_name(resource)?,
            // An HTTP Task finds its entry of `[connections]` by this name.
            (_, "Arn") if self.is_local() && resource.type_name == "AWS::Events::Connection" => {
                self.arn("events", &format!("connection/{}/local", name()))
            }
            _ if self.is_local() => {
                let service = resource.type_name.split("::").nth(1).unwrap_or_default();
                self.stand_in(&service.to_lowercase(), &name(), attribute)
            }
            _ => return None,
        };
        Some(text.into())
    }

    fn attribute_of(self, kind: ResourceKind, name: String, attribute: &str) -> Option<String> {
        Some(match (kind, attribute) {
            (ResourceKind::Queue, "Ref" | "QueueUrl") => {
                let account = self.pseudo("AWS::AccountId");
                // Some SDKs send a request to its queue's URL, whatever their endpoint is.
                match &self.evaluator.options.surroundings {
                    Surroundings::Emulated(url) => {
                        format!("{}/{account}/{name}", url.trim_end_matches('/'))
                    }
                    _ => format!(
                        "https://sqs.{}.amazonaws.com/{account}/{name}",
                        self.pseudo("AWS::Region")
                    ),
                }
            }
            (ResourceKind::Topic, "Ref" | "TopicArn" | "Arn") => self.arn("sns", &name),
            (_, "Ref" | "Name" | "QueueName" | "TopicName") => name,
            (ResourceKind::Table, "Arn") => self.arn("dynamodb", &format!("table/{name}")),
            (ResourceKind::Queue, "Arn") => self.arn("sqs", &name),
            (ResourceKind::Bucket, "Arn") => {
                format!("arn:{}:s3:::{name}", self.pseudo("AWS::Partition"))
            }
            (ResourceKind::Bus, "Arn") => self.arn("events", &format!("event-bus/{name}")),
            _ if self.is_local() => self.stand_in("local", &name, attribute),
            _ => return None,
        })
    }

    /// Something to call a resource that exists nowhere, so that the rest of the app can run.
    fn stand_in(self, service: &str, name: &str, attribute: &str) -> String {
        match (service, attribute) {
            (_, "Ref" | "Name") => name.to_owned(),
            ("iam", "Arn") => format!("arn:aws:iam::{}:role/{name}", self.pseudo("AWS::AccountId")),
            _ if attribute.ends_with("Arn") => self.arn(service, name),
            _ => format!("{name}-{attribute}"),
        }
    }

    /// The stack that a resource nests, if its template is a local file.
    pub fn nested(self, resource: &Resource) -> Option<Self> {
        self.evaluator.scopes().find(|scope| {
            let parent = scope.stack().parent.as_ref();
            parent.is_some_and(|(index, id)| *index == self.index && *id == resource.id)
        })
    }

    fn output(self, name: &str) -> Option<Value> {
        Some(self.resolve(self.stack().template["Outputs"][name].get("Value")?))
    }

    /// The name that the template gives a resource, if that can be known.
    pub fn given_name(self, resource: &Resource) -> Option<String> {
        let key = match resource.kind {
            Kind::Emulated(ResourceKind::Table) => "TableName".to_owned(),
            _ => format!("{}Name", resource.noun()),
        };
        known_text(&self.property(resource, &[&key, "Name"]))
    }

    /// What a resource is called here.
    pub fn name(self, resource: &Resource) -> String {
        if let Some(name) = self.given_name(resource) {
            return name;
        }
        let (stack, id) = (&self.stack().name, &resource.id);
        let within_stack = |longest| qualify(stack, id, longest);
        let is_fifo = || as_text(&self.property(resource, &["FifoQueue", "FifoTopic"])) == "true";
        let is_shared = || {
            let namesakes = self.evaluator.stacks.iter().filter_map(|it| it.resources.get(id));
            namesakes.filter(|it| it.kind == resource.kind).count() > 1
                || self.evaluator.options.displaced.contains(&(stack.clone(), id.clone()))
        };
        match resource.kind {
            // Several apps may share an emulator.
            Kind::Emulated(ResourceKind::Bucket) => within_stack(63).to_lowercase(),
            Kind::Emulated(_) if is_fifo() => within_stack(LONGEST_NAME - ".fifo".len()) + ".fifo",
            Kind::Emulated(_) => within_stack(LONGEST_NAME),
            _ if is_shared() || id.len() > LONGEST_NAME => within_stack(LONGEST_NAME),
            _ => resource.metadata["DefaultName"].as_str().unwrap_or(id).to_owned(),
        }
    }
}
