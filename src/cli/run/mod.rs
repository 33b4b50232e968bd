//! `offerd run`: waits for resources, holds them while a command runs, and releases them.

mod environment;
mod ticket;

use std::ffi::{OsStr, OsString};
use std::io::ErrorKind;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, Command, ExitCode};
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use rustix::process::{Pid, Signal, kill_process};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithOrigin;
use signal_hook::low_level::siginfo::{Cause, Origin};

use self::ticket::{Grant, Ticket, Wish};
use super::agent::host;
use super::client;
use super::output::{print_aside, remark};
use crate::allocator::{FrameworkId, Period};
use crate::resources::{Minimum, Reader, RoleName};

// The statuses of timeout(1) and env(1).
const TIMED_OUT: u8 = 124;
const FAILED: u8 = 125;
const CANNOT_START: u8 = 126;
const NOT_FOUND: u8 = 127;

/// How long to keep trying to release. After that, `release_after` does it.
const RELEASE_PATIENCE: Duration = Duration::from_secs(10);

#[derive(clap::Args)]
#[command(
    after_help = "The command runs on this machine, and nothing confines it to its grant. It is told the \
grant in OFFERD_AGENT, OFFERD_HOSTNAME, OFFERD_CPUS, OFFERD_MEM, OFFERD_PORTS and the like.

The exit status is the command's; 124 after --timeout; 125 if offerd fails; 126 or 127 if the \
command cannot be started."
)]
pub struct Arguments {
    /// The role whose share this counts against
    #[arg(long, default_value = "*")]
    role: RoleName,
    /// What it needs: 'cpus:2;mem:1GB;ports:1'. With | between alternatives, the first that fits
    #[arg(long, value_name = "AMOUNTS")]
    resources: String,
    /// Take any agent, for a command such as ssh that goes to $OFFERD_HOSTNAME
    #[arg(long)]
    anywhere: bool,
    /// Take the agent with this hostname [default: this machine's]
    #[arg(long, conflicts_with = "anywhere", value_name = "HOSTNAME")]
    host: Option<String>,
    /// Give up if it has not started after this long
    #[arg(long, value_name = "DURATION")]
    timeout: Option<Period>,
    /// If this process dies or is cut off, its resources come back after this long
    #[arg(long, default_value = "30s", value_name = "DURATION")]
    release_after: Period,
    /// What others see it as [default: the program's name]
    #[arg(long)]
    name: Option<String>,
    /// What its framework's id begins with, for a token that allows only some ids
    #[arg(long, env = "OFFERD_ID_PREFIX", default_value = "run", value_name = "TEXT")]
    id_prefix: FrameworkId,
    /// Don't say why it is waiting
    #[arg(long, short)]
    quiet: bool,
    /// The program, and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
    #[command(flatten)]
    client: client::Args,
}

enum Event {
    Signal(Origin),
    Turn(Result<Grant, client::Error>),
    Left(Result<(), client::Error>),
}

/// Calls to the server block, so they run on other threads, and signals are heard at once.
struct Supervisor {
    ticket: Arc<Ticket>,
    sender: Sender<Event>,
    events: Receiver<Event>,
}

pub fn run(arguments: Arguments) -> anyhow::Result<ExitCode> {
    let status = queue_and_run(&arguments).unwrap_or_else(|error| {
        remark(format_args!("{error:#}"));
        FAILED
    });
    Ok(status.into())
}

fn queue_and_run(arguments: &Arguments) -> anyhow::Result<u8> {
    let (program, rest) = arguments.command.split_first().context("name a command")?;
    if !exists(program) {
        remark(format_args!("{}: command not found", program.display()));
        return Ok(NOT_FOUND);
    }
    let supervisor =
        Supervisor::new(Ticket::new(arguments.client.client()?, arguments.wish(program)?))?;
    supervisor.in_background(|ticket| Some(Event::Turn(ticket.wait_for_turn())));
    let deadline = arguments.timeout.map(|timeout| Instant::now() + timeout.duration());
    let status = match supervisor.next(deadline) {
        Some(Event::Turn(Err(error))) => Err(error.into()),
        Some(Event::Turn(Ok(grant))) => {
            if arguments.client.json {
                // Standard output is the command's.
                print_aside(&serde_json::json!(grant).to_string());
            }
            let mut command = Command::new(program);
            environment::pass_on(&grant, command.args(rest));
            supervisor.supervise(&mut command)
        }
        Some(Event::Signal(origin)) => Ok(killed_by(origin.signal)),
        Some(Event::Left(_)) | None => {
            remark("timed out waiting for resources: the command was not started");
            Ok(TIMED_OUT)
        }
    };
    supervisor.leave();
    status
}

impl Arguments {
    fn wish(&self, program: &OsStr) -> anyhow::Result<Wish> {
        ensure!(self.release_after >= Period::seconds(1), "--release-after must be at least 1s");
        ensure!(
            self.timeout != Some(Period::ZERO),
            "--timeout cannot be 0: give a duration such as 5s, or leave it out"
        );
        let mut reader = Reader::default();
        // Without alternatives, a comma can only mean "and".
        let resources = match self.resources.contains('|') {
            true => reader.minimum_from_text(&self.resources),
            false => reader
                .bounds(&self.resources.as_str().into())
                .and_then(|only| Minimum::new(vec![only])),
        };
        let resources = resources.context("--resources")?;
        reader.warnings.iter().for_each(|warning| remark(format_args!("warning: {warning}")));
        // Its arguments may hold secrets, so they stay here.
        let program = Path::new(program).file_name().unwrap_or(program);
        Ok(Wish {
            role: self.role.clone(),
            resources,
            hostname: (!self.anywhere).then(|| self.host.clone().unwrap_or_else(host::name)),
            name: self.name.clone().unwrap_or_else(|| program.to_string_lossy().into_owned()),
            id_prefix: self.id_prefix.clone(),
            release_after: self.release_after,
            quiet: self.quiet,
        })
    }
}

impl Supervisor {
    fn new(ticket: Ticket) -> anyhow::Result<Self> {
        let hangup = (!is_under_nohup()).then_some(SIGHUP);
        let heard = [SIGCHLD, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2].into_iter().chain(hangup);
        let mut signals = SignalsInfo::<WithOrigin>::new(heard)?;
        let (sender, events) = mpsc::channel();
        let forward = sender.clone();
        std::thread::spawn(move || {
            signals.forever().try_for_each(|origin| forward.send(Event::Signal(origin)).ok())
        });
        Ok(Self { ticket: Arc::new(ticket), sender, events })
    }

    fn in_background(&self, work: impl FnOnce(&Ticket) -> Option<Event> + Send + 'static) {
        let (ticket, sender) = (self.ticket.clone(), self.sender.clone());
        std::thread::spawn(move || work(&ticket).is_some_and(|event| sender.send(event).is_ok()));
    }

    /// The next event other than a child's exit, or `None` at the deadline.
    fn next(&self, deadline: Option<Instant>) -> Option<Event> {
        loop {
            let left =
                deadline.map_or(Duration::MAX, |end| end.saturating_duration_since(Instant::now()));
            match self.events.recv_timeout(left).ok()? {
                Event::Signal(Origin { signal: SIGCHLD, .. }) => {}
                event => return Some(event),
            }
        }
    }

    fn supervise(&self, command: &mut Command) -> anyhow::Result<u8> {
        let mut child = match command.spawn() {
            Ok(child) => child,
            Err(error) => {
                remark(format_args!("cannot start {}: {error}", command.get_program().display()));
                return Ok(if error.kind() == ErrorKind::NotFound {
                    NOT_FOUND
                } else {
                    CANNOT_START
                });
            }
        };
        self.in_background(|ticket| {
            ticket.keep_alive();
            None
        });
        loop {
            if let Some(status) = child.try_wait()? {
                let code = status.code().and_then(|code| code.try_into().ok());
                return Ok(code.or(status.signal().map(killed_by)).unwrap_or(FAILED));
            }
            if let Event::Signal(origin) = self.events.recv()? {
                forward(&origin, &child);
            }
        }
    }

    fn leave(&self) {
        self.in_background(|ticket| Some(Event::Left(ticket.leave())));
        let deadline = Instant::now() + RELEASE_PATIENCE;
        loop {
            match self.next(Some(deadline)) {
                Some(Event::Left(Ok(()))) => return,
                Some(Event::Turn(_)) => {}
                _ => {
                    return remark(
                        "could not tell the server that this is over: --release-after will",
                    );
                }
            }
        }
    }
}

fn forward(origin: &Origin, child: &Child) {
    // The terminal sends Ctrl-C to the command too, and to many a second one means "at once".
    let has_it = origin.cause == Cause::Kernel && [SIGINT, SIGQUIT].contains(&origin.signal);
    if let Some(signal) =
        Signal::from_named_raw(origin.signal).filter(|signal| *signal != Signal::CHILD && !has_it)
    {
        // It has not been waited for, so the id is still its own.
        kill_process(Pid::from_child(child), signal).ok();
    }
}

fn killed_by(signal: i32) -> u8 {
    u8::try_from(128 + signal).unwrap_or(FAILED)
}

/// So that a typo is not found out only after the wait.
fn exists(program: &OsStr) -> bool {
    match std::env::var_os("PATH").filter(|_| !program.as_encoded_bytes().contains(&b'/')) {
        Some(folders) => {
            std::env::split_paths(&folders).any(|folder| folder.join(program).is_file())
        }
        None => !program.as_encoded_bytes().contains(&b'/') || Path::new(program).exists(),
    }
}

/// Listening for a hangup that is being ignored would let it reach the command after all.
fn is_under_nohup() -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status
        .lines()
        .find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    mask.is_some_and(|ignored| ignored & (1 << (SIGHUP - 1)) != 0)
}
