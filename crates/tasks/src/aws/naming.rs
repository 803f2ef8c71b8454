//! How a workflow sees a call's error: the name that it can catch, and the cause.

use dandori_asl::{Failure, sdk};

use super::error::{Error, Refusal};
use super::model::Model;
use super::names::{self, Dialect};

/// An optimized integration's service key, its prefix in error names, and its name in causes.
const OPTIMIZED: [(&str, &str, &str); 20] = [
    ("apigateway", "ApiGateway", "AmazonApiGateway"),
    ("athena", "Athena", "AmazonAthena"),
    ("batch", "Batch", "AWSBatch"),
    ("bedrock", "Bedrock", "AmazonBedrock"),
    ("bedrockagentcore", "BedrockAgentCore", "AmazonBedrockAgentCore"),
    ("codebuild", "CodeBuild", "AWSCodeBuild"),
    ("databrew", "DataBrew", "AWSGlueDataBrew"),
    ("dynamodb", "DynamoDB", "AmazonDynamoDBv2"),
    ("ecs", "ECS", "AmazonECS"),
    ("eks", "EKS", "AmazonEKS"),
    ("emr", "EMR", "AmazonElasticMapReduce"),
    ("emrcontainers", "EMRContainers", "AmazonEMRContainers"),
    ("emrserverless", "EMRServerless", "AWSEMRServerless"),
    ("events", "EventBridge", "AmazonEventBridge"),
    ("glue", "Glue", "AWSGlue"),
    ("lambda", "Lambda", "AWSLambda"),
    ("mediaconvert", "MediaConvert", "AWSMediaConvert"),
    ("sagemaker", "SageMaker", "AmazonSageMaker"),
    ("sns", "SNS", "AmazonSNS"),
    ("sqs", "SQS", "AmazonSQS"),
];

/// Names one service's errors.
pub struct Naming {
    service: String,
    prefix: String,
    /// The service's name in the causes of an optimized integration.
    client: Option<&'static str>,
    model: Option<&'static Model>,
}

impl Naming {
    pub fn new(service: &str, dialect: Dialect, model: Option<&'static Model>) -> Self {
        let row = OPTIMIZED.iter().find(|row| dialect == Dialect::Optimized && row.0 == service);
        let id = model.map_or(service, |model| &model.metadata.service_id);
        Self {
            service: service.to_owned(),
            prefix: row.map_or_else(|| names::sdk_service(id), |row| row.1.to_owned()),
            client: row.map(|row| row.2),
            model,
        }
    }

    /// The error for a call whose outcome is not known.
    pub fn client_error(&self) -> String {
        format!("{}.SdkClientException", self.prefix)
    }

    pub fn failure(&self, error: Error) -> Failure {
        match error {
            Error::Refused(refusal) => self.refusal(&refusal),
            Error::Client(cause) => Failure::new(self.client_error(), cause),
            Error::Parameters(problem) => Failure::new(
                "States.Runtime",
                format!("The Parameters could not be used to start the Task: [{problem}]"),
            ),
            Error::NotAllowed(cause) => Failure::new("States.Permissions", cause),
            Error::Unsupported(cause) => Failure::new("States.Runtime", cause),
            Error::TooLarge => dandori_asl::data_limit_exceeded(&self.service),
            Error::Failed(failure) => failure,
        }
    }

    fn refusal(&self, refusal: &Refusal) -> Failure {
        let Self { prefix, .. } = self;
        let worded = sdk::Refusal {
            message: &refusal.message,
            status: refusal.status,
            code: refusal.query_code.as_ref().unwrap_or(&refusal.code),
            request_id: refusal.request_id.as_deref(),
            extended_request_id: refusal.extended_request_id.as_deref(),
            attempts: None,
        };
        let shape = self.model.and_then(|model| model.error_shape(&refusal.code));
        let (dialect, base, cause) = match self.client {
            Some(client) => {
                (Dialect::Optimized, client.trim_end_matches("v2"), worded.optimized_cause(client))
            }
            None => (Dialect::Sdk, prefix.as_str(), worded.sdk_cause(prefix)),
        };
        let name =
            shape.map_or_else(|| format!("{base}Exception"), |shape| dialect.exception(shape));
        Failure::new(format!("{prefix}.{name}"), cause)
    }
}
