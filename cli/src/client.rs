//! How the commands talk to a router: through the public API, like anyone else.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use bytes::Bytes;
use clap::Args;
use ledger::input::check_sale_id;
use proto::api::ListOrdersRequest;
use proto::api::orders_client::OrdersClient;
use proto::keys::{ADMIN_KEY, SERVER_KEY};
use reqwest::{Method, RequestBuilder, Response, Url};
use router::status::Status;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tonic::transport::{Channel, Endpoint};

use crate::output::elements;

const TIMEOUT: Duration = Duration::from_secs(60);
const RETRIES: u32 = 4;
const RETRY_PAUSE: Duration = Duration::from_secs(1);
const GRPC_FRAME_BYTES: u32 = 1 << 20;
pub const LOAD_KEYS: &str = "Load the cluster's keys with `export $(cat DIR/keys.env)`, where DIR is the folder of \
                         `stockade init`, or stockade-data for `stockade dev`";

#[derive(Args)]
pub struct Target {
    /// A router's address. The key comes from STOCKADE_ADMIN_KEY
    #[arg(long, env = "STOCKADE_URL", default_value = "http://127.0.0.1:8080", global = true)]
    url: String,
    /// Print JSON, for programs
    #[arg(long, global = true)]
    pub json: bool,
}

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    url: String,
    key: String,
}

/// The router's answer to a call that it did not carry out.
#[derive(Debug)]
pub struct Refused {
    pub code: String,
    detail: String,
}

impl std::error::Error for Refused {}

impl std::fmt::Display for Refused {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        // A list of faults ends with the last of them.
        if self.detail.contains('\n') {
            return f.write_str(&self.detail);
        }
        write!(f, "{} ({})", self.detail, self.code)?;
        match self.code.as_str() {
            "unauthenticated" | "forbidden" => write!(f, ". {LOAD_KEYS}"),
            "sale_not_found" => f.write_str(". `stockade sale list` shows the sales"),
            "webhook_not_found" => f.write_str(". `stockade webhook list` shows the webhooks"),
            "not_found" => f.write_str(". STOCKADE_URL must end before /v1"),
            _ => Ok(()),
        }
    }
}

impl Target {
    pub fn client(&self) -> Result<Client> {
        let key =
            [ADMIN_KEY, SERVER_KEY].iter().find_map(|name| std::env::var(name).ok().filter(|key| !key.is_empty()));
        Client::new(&self.url, key.with_context(|| format!("{ADMIN_KEY} is not set. {LOAD_KEYS}"))?)
    }
}

impl Client {
    pub fn new(url: &str, key: String) -> Result<Self> {
        let is_http = Url::parse(url).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
        ensure!(is_http, "STOCKADE_URL must look like http://127.0.0.1:8080, not {url:?}");
        let http = reqwest::Client::builder().timeout(TIMEOUT).redirect(reqwest::redirect::Policy::none()).build()?;
        Ok(Self { http, url: url.trim_end_matches('/').into(), key })
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http.request(method, format!("{}{path}", self.url)).bearer_auth(&self.key)
    }

    /// A request for a sale, or with `rest`, for something of it.
    pub fn sale(&self, method: Method, id: &str, rest: &str) -> Result<RequestBuilder> {
        check_sale_id(id).map_err(|invalid| anyhow!("the sale's id {}", invalid.problem))?;
        Ok(self.request(method, &format!("/v1/sales/{id}{rest}")))
    }

    fn strange(&self, what: impl std::fmt::Display) -> String {
        format!("{} answered {what}, and not as a router does. Check STOCKADE_URL", self.url)
    }

    pub async fn send<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T> {
        let body = self.fetch(request).await?;
        serde_json::from_slice(if body.is_empty() { b"null" } else { &body })
            .with_context(|| self.strange("with success"))
    }

    /// For a call that is safe to repeat, and one of many. It sees an election through.
    pub async fn insist(&self, request: RequestBuilder) -> Result<Bytes> {
        let is_passing = |refused: &Refused| matches!(&*refused.code, "unavailable" | "overloaded" | "outcome_unknown");
        for _ in 0..RETRIES {
            match self.fetch(request.try_clone().expect("its body is no stream")).await {
                Err(error) if error.downcast_ref().is_some_and(is_passing) => tokio::time::sleep(RETRY_PAUSE).await,
                outcome => return outcome,
            }
        }
        self.fetch(request).await
    }

    async fn fetch(&self, request: RequestBuilder) -> Result<Bytes> {
        Ok(self.open(request).await?.bytes().await?)
    }

    /// A successful answer, whose body is still to be read.
    pub async fn open(&self, request: RequestBuilder) -> Result<Response> {
        let url = &self.url;
        let response = request.send().await.map_err(|error| {
            let (is_connect, error) = (error.is_connect(), anyhow::Error::from(error));
            match is_connect {
                true if error.root_cause().to_string().contains("certificate") => anyhow!("can't trust the certificate of {url} ({}). Set SSL_CERT_FILE to its authority's. One that signs itself must have CA:FALSE", error.root_cause()),
                true => anyhow!(
                    "no router answers at {url} ({}). Start one, or set STOCKADE_URL to its address",
                    error.root_cause()
                ),
                false => {
                    anyhow!(
                        "{url} did not answer ({}). If that is a router's address, it is safe to run this again",
                        error.root_cause()
                    )
                }
            }
        })?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let problem: Value = response.json().await.unwrap_or_default();
        let (code, detail) =
            problem["code"].as_str().zip(problem["detail"].as_str()).with_context(|| self.strange(status))?;
        Err(Refused { code: code.into(), detail: detail.into() }.into())
    }

    /// The elements of this field, from every page of a list.
    pub async fn all(&self, path: &str, field: &str) -> Result<Vec<Value>> {
        let (mut all, mut after) = (Vec::new(), None);
        loop {
            let page: Value = self.send(self.request(Method::GET, path).query(&[("after", after)])).await?;
            all.extend_from_slice(elements(&page[field]));
            after = page["next"].as_str().map(String::from);
            if after.is_none() {
                return Ok(all);
            }
        }
    }

    /// A connection of its own to the gRPC API, which it has tried by listing this sale's orders.
    pub async fn grpc(&self, sale: &str) -> Result<OrdersClient<Channel>> {
        let connecting = async {
            let endpoint = Endpoint::new(self.url.clone())?.timeout(TIMEOUT).max_frame_size(GRPC_FRAME_BYTES);
            let mut orders = OrdersClient::new(endpoint.connect().await?).max_decoding_message_size(usize::MAX);
            orders
                .list_orders(self.grpc_request(ListOrdersRequest { sale: sale.into(), ..Default::default() })?)
                .await?;
            anyhow::Ok(orders)
        };
        connecting.await.map_err(|error| {
            anyhow!("{} does not answer gRPC ({}). A proxy before it must pass HTTP/2 on", self.url, error.root_cause())
        })
    }

    pub fn grpc_request<T>(&self, message: T) -> Result<tonic::Request<T>> {
        proto::api::with_bearer(&self.key, message)
    }

    pub async fn cluster_status(&self) -> Result<Status> {
        self.send(self.request(Method::GET, "/v1/cluster")).await
    }

    pub async fn find_sale(&self, id: &str) -> Result<Option<Value>> {
        match self.send(self.sale(Method::GET, id, "")?).await {
            Err(error) if error.downcast_ref::<Refused>().is_some_and(|refused| refused.code == "sale_not_found") => {
                Ok(None)
            }
            found => found.map(Some),
        }
    }
}
