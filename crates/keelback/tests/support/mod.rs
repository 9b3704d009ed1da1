//! Runs the `keelback` command for tests.

use std::io::Read;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

const PATIENCE: Duration = Duration::from_secs(300);

#[derive(Debug)]
pub struct Outcome {
    /// Absent if a signal ended it.
    pub status: Option<i32>,
    #[allow(dead_code, reason = "not every test looks at it")]
    pub output: String,
    pub errors: String,
}

/// The command, cut off from the Python settings and packages of whoever runs the tests.
pub fn keelback() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_keelback"));
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"PYTHON")) {
        command.env_remove(name);
    }
    command.env_remove("VIRTUAL_ENV").env("PYTHONNOUSERSITE", "1").env("NO_COLOR", "1").stdin(Stdio::null());
    command
}

fn read_all(pipe: Option<impl Read>) -> String {
    let mut bytes = Vec::new();
    pipe.expect("it is piped").read_to_end(&mut bytes).expect("the pipe is readable");
    String::from_utf8_lossy(&bytes).into_owned()
}

/// Runs a command to its end, or kills it if it hangs.
pub fn run(command: &mut Command) -> Outcome {
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().expect("keelback starts");
    let (output, errors, (sender, receiver)) = (child.stdout.take(), child.stderr.take(), mpsc::channel());
    thread::spawn(move || {
        let errors = thread::spawn(|| read_all(errors));
        sender.send((read_all(output), errors.join().unwrap_or_default()))
    });
    let (output, errors) = receiver.recv_timeout(PATIENCE).unwrap_or_else(|_| {
        child.kill().expect("it is still running");
        (String::new(), format!("no end after {PATIENCE:?}"))
    });
    Outcome { status: child.wait().expect("keelback ends").code(), output, errors }
}
