//! TLS, and clients that hold connections without using them.

use std::fs;
use std::time::Duration;

use reqwest::Certificate;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

use crate::harness::{Answer, Api, Cluster, Output, crowd, stockade, until};

#[tokio::test]
async fn a_router_serves_tls_and_takes_a_new_certificate_as_it_runs() {
    let (mut cluster, plain) = Cluster::start().await;
    let [old, new] = [(); 2].map(|()| rcgen::generate_simple_self_signed([cluster.host.clone()]).unwrap());
    let (certificate, key) = (cluster.path("tls.pem"), cluster.path("tls.key"));
    fs::write(&certificate, old.cert.pem()).unwrap();
    fs::write(&key, new.signing_key.serialize_pem()).unwrap();
    let flags = "--tls-cert tls.pem --tls-key tls.key";
    cluster
        .run(&plain, &format!("router --cluster cluster --listen 127.0.0.1:0 {flags}"))
        .fails_saying("are not a certificate and its key");

    fs::write(&key, old.signing_key.serialize_pem()).unwrap();
    let url = format!("https://{}", cluster.start_router(flags));
    let trusting = |pem: String| {
        reqwest::Client::builder()
            .no_proxy()
            .tls_certs_only([Certificate::from_pem(pem.as_bytes()).unwrap()])
            .build()
            .unwrap()
    };
    let status = async |client: &reqwest::Client| Answer::to(client.get(format!("{url}/readyz"))).await.status;
    let connected = trusting(old.cert.pem());
    until("the router", 200, async || status(&connected).await).await;
    assert_eq!(Api::new(url.replace("https", "http"), None).get("/readyz").await.status, 0);
    let mut bench = stockade(cluster.folder.path(), &format!("bench --seconds 1 --batch 10 --url {url}"));
    Output::of(bench.env("SSL_CERT_FILE", &certificate).env("STOCKADE_ADMIN_KEY", &cluster.keys.admin.current))
        .succeeds();

    fs::write(&certificate, new.cert.pem()).unwrap();
    cluster.processes["router-2"].logs("can't reload the TLS certificate").await;
    assert_eq!([status(&trusting(old.cert.pem())).await, status(&trusting(new.cert.pem())).await], [200, 0]);
    fs::write(&key, new.signing_key.serialize_pem()).unwrap();
    until("the new certificate", 200, async || status(&trusting(new.cert.pem())).await).await;
    assert_eq!([status(&trusting(old.cert.pem())).await, status(&connected).await], [0, 200]);
}

#[tokio::test]
async fn slow_and_idle_clients_make_way_and_are_cut_off() {
    let mut cluster = Cluster::running(1, 1);
    let api = cluster.router("--max-connections 32").await;
    api.open_sale(1).await;
    let habits = ["", "GET /v1/time HTTP/1.1\r\nX-Slow: ", "GET /v1/time HTTP/1.1\r\n\r\n"];
    let mut lingerers = crowd(200, 1, async |n| {
        let mut stream = TcpStream::connect(api.url.trim_start_matches("http://")).await.unwrap();
        stream.write_all(habits[n % 3].as_bytes()).await.unwrap();
        stream
    })
    .await;
    Api::new(api.url.clone(), api.key.clone()).buy("u").await.is("201");

    // The first have given way to newer ones, and the last two never finish a request.
    for n in (0..100).chain(198..200) {
        let closed = timeout(Duration::from_secs(60), lingerers[n].read_to_end(&mut Vec::new())).await.is_ok();
        assert!(closed, "connection {n} is still open");
    }
}
