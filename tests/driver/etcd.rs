//! Single puts of 256 bytes, each under a new key, through etcd's JSON API or its gRPC one.

use std::time::{Duration, Instant};

use anyhow::ensure;
use data_encoding::BASE64;
use futures::future::try_join_all;
use serde_json::{Value, json};

const VALUE: [u8; 256] = [b'v'; 256];

#[derive(clap::Args)]
pub(crate) struct Puts {
    #[arg(long)]
    grpc: bool,
    clients: usize,
    seconds: u64,
    urls: Vec<String>,
}

impl Puts {
    pub(crate) async fn run(self) -> anyhow::Result<Value> {
        let http = if self.grpc { crate::http().http2_prior_knowledge() } else { crate::http() }.build()?;
        let (prefix, began) = (format!("{:08x}", fastrand::u32(..)), Instant::now());
        let keep_putting = async |client: usize| {
            let mut times = Vec::new();
            while began.elapsed() < Duration::from_secs(self.seconds) {
                let (key, sent) = (format!("{prefix}/{client}/{}", times.len()), Instant::now());
                self.put(&http, &self.urls[client % self.urls.len()], key.as_bytes()).await?;
                times.push(sent.elapsed());
            }
            anyhow::Ok(times)
        };
        let times = try_join_all((0..self.clients).map(keep_putting)).await?.concat();
        let per_s = times.len() as f64 / began.elapsed().as_secs_f64();

        let [key, range_end] = ["/", "0"].map(|last| BASE64.encode(format!("{prefix}{last}").as_bytes()));
        let count = crate::http().build()?.post(format!("{}/v3/kv/range", self.urls[0]));
        let count = count.json(&json!({ "key": key, "range_end": range_end, "count_only": true }));
        let stored = count.send().await?.json::<Value>().await?;
        ensure!(stored["count"].as_str() == Some(&times.len().to_string()), "{} were put: {stored}", times.len());
        Ok(json!({ "per_s": per_s, "latency_ms": crate::spread_ms(times) }))
    }

    async fn put(&self, http: &reqwest::Client, url: &str, key: &[u8]) -> anyhow::Result<()> {
        let request = if self.grpc {
            // Protobuf's fields 1 and 2, each after its length; 256 takes two bytes. Then gRPC's frame around that.
            let message = [&[0x0a, key.len() as u8], key, &[0x12, 0x80, 0x02], &VALUE].concat();
            let frame = [&[0][..], &(message.len() as u32).to_be_bytes(), &message].concat();
            let request = http.post(format!("{url}/etcdserverpb.KV/Put")).header("te", "trailers");
            request.header("content-type", "application/grpc").body(frame)
        } else {
            let put = json!({ "key": BASE64.encode(key), "value": BASE64.encode(&VALUE) });
            http.post(format!("{url}/v3/kv/put")).json(&put)
        };
        ensure!(!request.send().await?.error_for_status()?.bytes().await?.is_empty(), "etcd refused a put");
        Ok(())
    }
}
