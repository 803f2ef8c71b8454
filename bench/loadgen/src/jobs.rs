//! What a client does, over and over.

use std::io::{self, Error};
use std::thread;
use std::time::{Duration, Instant};

use crate::http::Client;
use crate::sign::SIGNER;

const LONGEST_POLL_PAUSE: Duration = Duration::from_millis(100);
const JSON: &str = "Content-Type: application/json\r\n";

#[derive(Clone, Copy)]
pub enum Mode {
    /// Starts an execution of the target machine.
    Start,
    /// The same, and polls until it has succeeded.
    Execute,
    /// Starts an execution by REST, and waits for it in the same request.
    Wait,
    /// Takes a task of the target activity, and gives back its input.
    Work,
    /// Posts to the target path, in which `{name}` stands for the job's name.
    Post,
}

pub struct Job<'a> {
    pub mode: Mode,
    pub target: &'a str,
    /// JSON, which for Step Functions is quoted as a string.
    pub input: &'a str,
    /// What the result must contain.
    pub expected: &'a str,
}

impl Mode {
    pub fn named(name: &str) -> io::Result<Self> {
        match name {
            "start" => Ok(Self::Start),
            "execute" => Ok(Self::Execute),
            "wait" => Ok(Self::Wait),
            "work" => Ok(Self::Work),
            "post" => Ok(Self::Post),
            _ => Err(Error::other(format!("there is no mode {name}"))),
        }
    }
}

impl Job<'_> {
    /// `name` is used once only.
    pub fn run(&self, client: &mut Client, name: &str) -> io::Result<()> {
        let result = match self.mode {
            Mode::Start => self.start(client, name)?,
            Mode::Execute => self.execute(client, name)?,
            Mode::Wait => self.wait(client, name)?,
            Mode::Work => self.work(client)?,
            Mode::Post => {
                let path = self.target.replace("{name}", name);
                client.post(&path, JSON, self.input)?
            }
        };
        if result.contains(self.expected) {
            Ok(())
        } else {
            Err(Error::other(format!("wrong result: {result}")))
        }
    }

    fn start(&self, client: &mut Client, name: &str) -> io::Result<String> {
        let Self { target, input, .. } = self;
        let request =
            format!(r#"{{"stateMachineArn":"{target}","name":"{name}","input":{input}}}"#);
        call(client, "StartExecution", &request)
    }

    fn execute(&self, client: &mut Client, name: &str) -> io::Result<String> {
        let began = Instant::now();
        let started = self.start(client, name)?;
        let arn = member(&started, "executionArn").unwrap_or_default();
        let request = format!(r#"{{"executionArn":"{arn}"}}"#);
        loop {
            let execution = call(client, "DescribeExecution", &request)?;
            match (member(&execution, "status"), member(&execution, "output")) {
                // The API has no long poll. Pausing in proportion adds a quarter at most.
                (Some("RUNNING"), _) => thread::sleep(LONGEST_POLL_PAUSE.min(began.elapsed() / 4)),
                (Some("SUCCEEDED"), Some(output)) => return Ok(output.to_owned()),
                _ => return Err(Error::other(execution)),
            }
        }
    }

    fn wait(&self, client: &mut Client, name: &str) -> io::Result<String> {
        let path = format!("/api/v1/machines/{}/executions", self.target);
        let request = format!(r#"{{"name":"{name}","input":{},"wait":60}}"#, self.input);
        let execution = client.post(&path, JSON, &request)?;
        // The input comes first, and must not pass for the output.
        match (member(&execution, "status"), execution.split_once(r#""output":"#)) {
            (Some("SUCCEEDED"), Some((_, output))) => Ok(output.to_owned()),
            _ => Err(Error::other(execution)),
        }
    }

    fn work(&self, client: &mut Client) -> io::Result<String> {
        let task =
            call(client, "GetActivityTask", &format!(r#"{{"activityArn":"{}"}}"#, self.target))?;
        let (Some(token), Some(input)) = (member(&task, "taskToken"), member(&task, "input"))
        else {
            return Ok(task);
        };
        call(client, "SendTaskSuccess", &format!(r#"{{"taskToken":"{token}","output":"{input}"}}"#))
    }
}

fn call(client: &mut Client, operation: &str, request: &str) -> io::Result<String> {
    let mut headers = format!(
        "Content-Type: application/x-amz-json-1.0\r\nX-Amz-Target: AWSStepFunctions.{operation}\r\n"
    );
    if let Some(signer) = &*SIGNER {
        headers += &signer.headers(client.address, operation, request);
    }
    client.post("/", &headers, request)
}

/// The value, still escaped, of the first string in compact JSON that has this name.
fn member<'a>(json: &'a str, name: &str) -> Option<&'a str> {
    let (_, rest) = json.split_once(&format!(r#""{name}":""#))?;
    let mut is_escaped = false;
    for (at, byte) in rest.bytes().enumerate() {
        if byte == b'"' && !is_escaped {
            return Some(&rest[..at]);
        }
        is_escaped = byte == b'\\' && !is_escaped;
    }
    None
}
