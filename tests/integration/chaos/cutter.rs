//! A proxy between the services and Postgres, which cuts connections at their COMMIT.

use std::sync::{Arc, Mutex};

use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};

use crate::harness::{Commits, Side};

pub struct Cutter {
    pub port: u16,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    pending: Vec<Side>,
    cuts: usize,
}

impl Cutter {
    pub async fn before(postgres: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let cutter = Self { port: listener.local_addr().unwrap().port(), state: Arc::default() };
        let state = cutter.state.clone();
        tokio::spawn(async move {
            while let Ok((service, _)) = listener.accept().await {
                tokio::spawn(relay(service, postgres, state.clone()));
            }
        });
        cutter
    }

    /// Cuts the next COMMIT, whoever sends it.
    pub fn arm(&self, side: Side) {
        self.state.lock().unwrap().pending.push(side);
    }

    pub fn disarm(&self) {
        self.state.lock().unwrap().pending.clear();
    }

    pub fn cuts(&self) -> usize {
        self.state.lock().unwrap().cuts
    }
}

async fn relay(mut service: TcpStream, port: u16, state: Arc<Mutex<State>>) -> std::io::Result<()> {
    let mut postgres = TcpStream::connect(("127.0.0.1", port)).await?;
    service.set_nodelay(true)?;
    postgres.set_nodelay(true)?;
    let ((mut from_service, mut to_service), (mut from_postgres, mut to_postgres)) =
        (service.split(), postgres.split());
    let up = async {
        let (mut buffer, mut commits) = (vec![0; 1 << 16], Commits::default());
        loop {
            let length = from_service.read(&mut buffer).await?;
            let cut = commits.read(&buffer[..length]).and_then(|_| state.lock().unwrap().pending.pop());
            if cut != Some(Side::Before) {
                to_postgres.write_all(&buffer[..length]).await?;
            }
            if length == 0 || cut.is_some() {
                return std::io::Result::Ok(cut);
            }
        }
    };
    let cut = tokio::select! {
        cut = up => cut?,
        _ = tokio::io::copy(&mut from_postgres, &mut to_service) => None,
    };
    if cut == Some(Side::After) {
        from_postgres.read_u8().await?;
    }
    state.lock().unwrap().cuts += usize::from(cut.is_some());
    Ok(())
}
