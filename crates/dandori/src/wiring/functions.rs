//! The functions of apps and of `[functions]` together, and the variables that tell their SDKs
//! where to call.

use std::collections::BTreeMap;
use std::env;
use std::path::Path;

use anyhow::{Context as _, bail};
use dandori_apps::Function;
use dandori_tasks::aws;
use dandori_tasks::functions::{FunctionConfig, Runtime};

use super::{Purpose, Site};
use crate::config::Config;
use crate::report::{Report, Verb};
use crate::workload::Workload;

const PYTHON_DEBUG_PORT: u16 = 5678;
const NODE_DEBUG_PORT: u16 = 9229;

/// The services whose endpoint variable is not named after botocore's name for them.
const SERVICE_IDS: [(&str, &str); 7] = [
    ("apigateway", "API_GATEWAY"),
    ("bedrockruntime", "BEDROCK_RUNTIME"),
    ("cognitoidp", "COGNITO_IDENTITY_PROVIDER"),
    ("events", "EVENTBRIDGE"),
    ("logs", "CLOUDWATCH_LOGS"),
    ("sagemakerruntime", "SAGEMAKER_RUNTIME"),
    ("secretsmanager", "SECRETS_MANAGER"),
];

/// Every function by its name. An entry of `[functions]` takes the place of an app's.
pub(super) fn configs(
    config: &Config,
    workload: &Workload,
    site: &Site,
    scratch: &Path,
    notes: &mut Report,
) -> anyhow::Result<BTreeMap<String, FunctionConfig>> {
    let aws = site.flags.aws_config(config.aws.clone());
    let has_endpoint = aws.settings().endpoints.contains_key("lambda");
    let reaches_lambda =
        site.emulator.is_none() && aws.allow.iter().any(|it| it == "*" || it == "lambda");
    let mut configs = config.functions.clone();
    for app in workload.apps() {
        for function in &app.functions {
            let own = FunctionConfig::of_app(function, &app.folder, scratch)
                .with_context(|| format!("cannot prepare the function {}", function.name))?;
            let entry = config.functions.iter().find(|(name, _)| function.is_called(name));
            let subject = format!("function {}", function.name);
            let chosen = match entry {
                Some((name, entry)) => {
                    configs.remove(name);
                    notes.explain(Verb::Ready, &subject, "as [functions] has it");
                    entry.clone().overriding(own)
                }
                None if has_endpoint => {
                    notes.explain(
                        Verb::Ignored,
                        &subject,
                        "calls go to the endpoint given for Lambda",
                    );
                    continue;
                }
                None if reaches_lambda && let Err(why) = &function.code => {
                    notes.explain(Verb::Ignored, &subject, &format!("{why}, so calls go to AWS"));
                    continue;
                }
                None => {
                    match own.obstacle() {
                        Some(obstacle) => notes.explain(Verb::Missing, &subject, obstacle),
                        None => notes.add(Verb::Ready, subject),
                    }
                    own
                }
            };
            configs.insert(function.name.clone(), chosen);
        }
    }
    for (wanted, port) in &site.flags.debug {
        let name = full_name(workload, wanted);
        let Some(function) = configs.get_mut(name) else {
            bail!("--debug names {wanted}, and there is no such function");
        };
        let usual = if function.runtime == Some(Runtime::Node) {
            NODE_DEBUG_PORT
        } else {
            PYTHON_DEBUG_PORT
        };
        let port = *function.debug_port.insert(port.unwrap_or(usual));
        notes
            .add(Verb::Ready, format!("a call of {name} waits for a debugger on 127.0.0.1:{port}"));
    }
    Ok(configs)
}

/// The name of the app's function that `wanted` stands for, or else `wanted` itself.
pub(super) fn full_name<'a>(workload: &'a Workload, wanted: &'a str) -> &'a str {
    let mut functions = workload.apps().flat_map(|app| &app.functions);
    functions.find(|it| it.is_called(wanted)).map_or(wanted, |it: &Function| &it.name)
}

/// What every function is told. `own_endpoint` is where this process answers them.
pub(super) fn variables(
    site: &Site,
    aws: &aws::Config,
    has_app_functions: bool,
    own_endpoint: Option<&str>,
) -> BTreeMap<String, String> {
    let is_trial = match site.purpose {
        Purpose::Develop => true,
        Purpose::RunOnce => has_app_functions,
        Purpose::Serve => false,
    };
    let lends_credentials = is_trial && site.flags.aws;
    let mut variables = BTreeMap::new();
    let mut set = |name: &str, value: &str| variables.insert(name.to_owned(), value.to_owned());
    if site.emulator.is_some() || (is_trial && !lends_credentials) {
        // LocalStack takes an access key of twelve digits for the account.
        set("AWS_ACCESS_KEY_ID", &site.settings.account);
        set("AWS_SECRET_ACCESS_KEY", "local");
        set("AWS_EC2_METADATA_DISABLED", "true");
        set("AWS_DISABLE_HOST_PREFIX_INJECTION", "true");
        // With no emulator, our own endpoint tells a handler that one is needed.
        if let Some(url) = site.emulator.as_ref().map(|it| it.url()).or(own_endpoint) {
            set("AWS_ENDPOINT_URL", url);
        }
    }
    let is_passed = |name: &str| match name {
        "AWS_REGION" | "AWS_DEFAULT_REGION" => false,
        _ if name.starts_with("AWS_ENDPOINT_URL") => site.emulator.is_none(),
        _ => lends_credentials && (name.starts_with("AWS_") || name == "HOME"),
    };
    for (name, value) in env::vars_os() {
        if let (Some(name), Some(value)) =
            (name.to_str().filter(|it| is_passed(it)), value.to_str())
        {
            set(name, value);
        }
    }
    for (service, url) in &aws.settings().endpoints {
        let known = SERVICE_IDS.iter().find(|(name, _)| name == service);
        let id = known.map_or_else(|| service.to_uppercase(), |(_, id)| (*id).to_owned());
        set(&format!("AWS_ENDPOINT_URL_{id}"), url);
    }
    if let Some(url) = own_endpoint {
        set("AWS_ENDPOINT_URL_SFN", url);
    }
    variables
}
