//! The flags of the commands that run workflows, with Step Functions Local's spellings.

use std::env;
use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::ensure;
use dandori_interpreter::Limits;
use dandori_tasks::aws;

use crate::config::{LimitSet, Workflows};

#[derive(Clone, Default, clap::Args)]
pub struct Flags {
    /// Let workflows call any AWS service with your credentials
    #[arg(long)]
    pub aws: bool,
    /// Send a service's calls to this URL, which also allows them
    #[arg(long, value_name = "SERVICE=URL", value_parser = service_and_url)]
    pub endpoint: Vec<(String, String)>,
    /// Create apps' resources in this AWS emulator, and send it all calls to AWS
    #[arg(long, env = "DANDORI_EMULATOR", value_name = "URL", conflicts_with = "aws")]
    pub emulator: Option<String>,
    /// Make a function wait for a debugger [default port: 5678 for Python, 9229 for Node]
    #[arg(long, value_name = "FUNCTION[=PORT]", value_parser = function_and_port)]
    pub debug: Vec<(String, Option<u16>)>,
    /// A Step Functions Local mock file
    #[arg(long, env = "SFN_MOCK_CONFIG", value_name = "FILE")]
    pub mock_config: Option<PathBuf>,
    /// The bounds on payloads, history and duration [default: aws]
    #[arg(long)]
    pub limits: Option<LimitSet>,
    /// Multiply the length of Wait states and retry delays
    #[arg(long, alias = "waitTimeScale", env = "WAIT_TIME_SCALE", value_name = "FACTOR")]
    pub wait_time_scale: Option<f64>,
    /// The region in ARNs [default: AWS_DEFAULT_REGION, or us-east-1]
    #[arg(long, alias = "aws-region")]
    pub region: Option<String>,
    /// The account in ARNs [default: AWS_ACCOUNT_ID, or 123456789012]
    #[arg(long, alias = "aws-account")]
    pub account: Option<String>,
    #[command(flatten)]
    pub local: LocalEndpoints,
}

/// Step Functions Local's ways to say `--endpoint`.
#[derive(Clone, Default, clap::Args)]
pub struct LocalEndpoints {
    #[arg(long, hide = true, alias = "lambdaEndpoint", env = "LAMBDA_ENDPOINT")]
    lambda_endpoint: Option<String>,
    #[arg(long, hide = true, alias = "batchEndpoint", env = "BATCH_ENDPOINT")]
    batch_endpoint: Option<String>,
    #[arg(long, hide = true, alias = "dynamoDBEndpoint", env = "DYNAMODB_ENDPOINT")]
    dynamodb_endpoint: Option<String>,
    #[arg(long, hide = true, alias = "ecsEndpoint", env = "ECS_ENDPOINT")]
    ecs_endpoint: Option<String>,
    #[arg(long, hide = true, alias = "glueEndpoint", env = "GLUE_ENDPOINT")]
    glue_endpoint: Option<String>,
    #[arg(long, hide = true, alias = "sqsEndpoint", env = "SQS_ENDPOINT")]
    sqs_endpoint: Option<String>,
    #[arg(long, hide = true, alias = "snsEndpoint", env = "SNS_ENDPOINT")]
    sns_endpoint: Option<String>,
    #[arg(long, hide = true, alias = "sageMakerEndpoint", env = "SAGE_MAKER_ENDPOINT")]
    sagemaker_endpoint: Option<String>,
    #[arg(long, hide = true, alias = "stepFunctionsEndpoint", env = "STEP_FUNCTIONS_ENDPOINT")]
    step_functions_endpoint: Option<String>,
}

impl Flags {
    pub(super) fn engine_options(
        &self,
        file: &Workflows,
        app_region: Option<String>,
    ) -> anyhow::Result<dandori_engine::Options> {
        let usual = dandori_engine::Options::default();
        // These variables are often set for other programs, so a file overrules them.
        let given = |flag: &Option<String>, file: Option<String>, variable: &str| {
            [flag.clone(), file, env::var(variable).ok()]
                .into_iter()
                .flatten()
                .find(|it| !it.is_empty())
        };
        let options = dandori_engine::Options {
            region: given(&self.region, file.region.clone().or(app_region), "AWS_DEFAULT_REGION")
                .unwrap_or(usual.region),
            account: given(&self.account, file.account.clone(), "AWS_ACCOUNT_ID")
                .unwrap_or(usual.account),
            limits: match self.limits.or(file.limits) {
                Some(LimitSet::Relaxed) => Limits::RELAXED,
                Some(LimitSet::Aws) | None => Limits::AWS,
            },
            wait_scale: self.wait_time_scale.or(file.wait_time_scale).unwrap_or(usual.wait_scale),
            standard_retention: file.standard_retention.map_or(usual.standard_retention, |it| it.0),
            express_retention: file.express_retention.map_or(usual.express_retention, |it| it.0),
            audit_retention: file.audit_retention.map_or(usual.audit_retention, |it| it.0),
            ..usual
        };
        for part in [&options.region, &options.account] {
            let plain = part.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
            ensure!(plain, "a region or an account has only letters, digits and hyphens: {part:?}");
        }
        let scale = options.wait_scale;
        ensure!(
            scale.is_finite() && scale >= 0.0,
            "the wait time scale must be 0 or more, not {scale}"
        );
        Ok(options)
    }

    pub(super) fn aws_config(&self, mut config: aws::Config) -> aws::Config {
        let local = &self.local;
        if local.step_functions_endpoint.is_some() {
            tracing::info!("the Step Functions endpoint is not used: nested executions run here");
        }
        let spelt_out = [
            ("lambda", &local.lambda_endpoint),
            ("batch", &local.batch_endpoint),
            ("dynamodb", &local.dynamodb_endpoint),
            ("ecs", &local.ecs_endpoint),
            ("glue", &local.glue_endpoint),
            ("sqs", &local.sqs_endpoint),
            ("sns", &local.sns_endpoint),
            ("sagemaker", &local.sagemaker_endpoint),
        ];
        let given = |(service, url): (&str, &Option<String>)| {
            Some((service.to_owned(), url.clone().filter(|url| !url.is_empty())?))
        };
        config
            .endpoints
            .extend(spelt_out.into_iter().filter_map(given).chain(self.endpoint.clone()));
        config.allow.extend(self.aws.then(|| "*".to_owned()));
        config
    }
}

fn service_and_url(text: &str) -> Result<(String, String), &'static str> {
    let (service, url) = text.split_once('=').ok_or("write it as sqs=http://127.0.0.1:4566")?;
    Ok((service.to_owned(), url.to_owned()))
}

fn function_and_port(text: &str) -> Result<(String, Option<u16>), &'static str> {
    let Some((name, port)) = text.split_once('=') else { return Ok((text.to_owned(), None)) };
    Ok((name.to_owned(), Some(port.parse().map_err(|_| "write it as Charge=5678")?)))
}

/// Respells Step Functions Local's long flags with one dash, which would read as several short ones.
pub fn with_double_dashes(
    arguments: impl Iterator<Item = OsString>,
) -> impl Iterator<Item = OsString> {
    arguments.map(|argument| match argument.to_str().and_then(|text| text.strip_prefix('-')) {
        Some(name @ ("account" | "region" | "waitTimeScale")) => format!("--{name}").into(),
        Some(name) if name.ends_with("Endpoint") && !name.starts_with('-') => {
            format!("--{name}").into()
        }
        _ => argument,
    })
}
