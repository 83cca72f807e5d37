//! Buyer tokens, and the rotation of every key.

use std::fs;
use std::process::Command;
use std::sync::{Arc, Mutex};

use axum::http::StatusCode;
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use ring::rand::SystemRandom;
use ring::signature::{self, EcdsaKeyPair, Ed25519KeyPair, KeyPair, RsaKeyPair, RsaPublicKeyComponents};
use serde_json::{Value, json};

use crate::harness::{Answer, Api, Cluster, Output, claims, crowd, hs256, jwt, tally, until};

const JWT_FLAGS: &str = "--jwt-issuer https://id.example --jwt-audience stockade";

async fn with_token(api: &Api, token: &str) -> Answer {
    api.with_key(Some(token)).get("/v1/sales").await
}

async fn is_refused(api: &Api, token: &str, cause: &str) {
    let detail = with_token(api, token).await.is("401 unauthenticated").text("detail");
    assert!(detail.contains(cause), "no {cause:?} in {detail:?}");
}

fn but(mut claims: Value, field: &str, value: Value) -> Value {
    claims[field] = value;
    claims.as_object_mut().unwrap().retain(|_, value| !value.is_null());
    claims
}

#[tokio::test]
async fn forged_and_expired_tokens_are_refused_with_the_cause() {
    let (cluster, api) = Cluster::start().await;
    let (secret, now) = (&cluster.keys.buyer_secret.current, jiff::Timestamp::now().as_second());
    let signed = |field, value| hs256(secret, &but(claims("u"), field, value));
    with_token(&api, &signed("aud", json!("anything"))).await.is("200");
    with_token(&api, &signed("nbf", json!(now + 5))).await.is("200");
    let (own, other) = (hs256(secret, &claims("u")), hs256(secret, &claims("v")));
    let grafted = format!("{}.{}", other.rsplit_once('.').unwrap().0, own.rsplit_once('.').unwrap().1);
    for (token, cause) in [
        (signed("exp", json!(now - 1)), "has expired"),
        (signed("exp", json!(now * 1000)), "in milliseconds"),
        (signed("exp", Value::Null), "missing field `exp`"),
        (signed("exp", json!("never")), "a number `exp`"),
        (signed("nbf", json!(now + 3000)), "`nbf`"),
        (signed("sub", Value::Null), "missing field `sub`"),
        (signed("sub", json!(7)), "a string `sub`"),
        (signed("sub", json!("a\0b")), "control character"),
        (grafted, "not signed with this cluster's buyer secret"),
        (hs256(&cluster.keys.server.current, &claims("u")), "not signed with"),
        (jwt(json!({"alg": "HS256"}), &claims("u"), |_| Vec::new()), "not signed with"),
        (jwt(json!({"alg": "none"}), &claims("u"), |_| Vec::new()), "nor a signed JWT"),
        (jwt(json!({"alg": "RS256"}), &claims("u"), |_| vec![1; 256]), "without --jwks-url"),
        (secret.clone(), "nor a signed JWT"),
    ] {
        is_refused(&api, &token, cause).await;
    }

    let mut command = crate::harness::stockade(cluster.folder.path(), "buyer token u");
    with_token(&api, Output::of(command.env("STOCKADE_BUYER_SECRET", secret)).succeeds().trim()).await.is("200");
}

#[tokio::test]
async fn keys_rotate_with_no_restart_and_reach_no_log() {
    let (cluster, api) = Cluster::start().await;
    let (path, router) = (cluster.path("cluster/keys.env"), &cluster.processes["router-1"]);
    let old = fs::read_to_string(&path).unwrap();
    let new = old.replace('=', "=new-");
    let statuses = async |text: &str| {
        let [admin, server, secret] = text.lines().map(|line| line.split_once('=').unwrap().1).collect::<Vec<_>>()[..]
        else {
            panic!("three keys")
        };
        let audit = api.with_key(Some(admin)).get("/v1/buyers/blocked").await.status;
        [audit, with_token(&api, server).await.status, with_token(&api, &hs256(secret, &claims("u"))).await.status]
    };

    for (mistake, cause) in [
        (new.replace("SERVER_KEY=", "SERVER_KEY "), "needs a line STOCKADE_SERVER_KEY="),
        (new.replace('=', "=\""), "no quotes"),
        (format!("{new}{}", old.replace('=', "_PREV=")), "only `=` or `_PREVIOUS=` may follow"),
    ] {
        fs::write(&path, mistake).unwrap();
        router.logs(cause).await;
        assert_eq!([statuses(&old).await, statuses(&new).await], [[200; 3], [401; 3]]);
    }

    fs::write(&path, format!("{new}{}", old.replace('=', "_PREVIOUS="))).unwrap();
    until("the new keys", [200; 3], async || {
        assert_eq!(statuses(&old).await, [200; 3]);
        statuses(&new).await
    })
    .await;

    fs::write(&path, &new).unwrap();
    until("the old keys", [401; 3], async || statuses(&old).await).await;
    assert_eq!(statuses(&new).await, [200; 3]);
    assert!(old.lines().all(|line| !router.log().contains(line.split_once('=').unwrap().1)));
}

type Sign = Box<dyn Fn(&[u8]) -> Vec<u8>>;

/// One of the shop's key pairs.
struct Signer {
    jwk: Value,
    sign: Sign,
}

impl Signer {
    fn new(algorithm: &str, id: &str) -> Self {
        let (random, text) = (SystemRandom::new(), |bytes: &[u8]| BASE64.encode(bytes));
        let (jwk, sign): (_, Sign) = match algorithm {
            "RS256" => {
                let pem = Output::of(Command::new("openssl").args(["genrsa", "2048"])).succeeds();
                let der = base64::prelude::BASE64_STANDARD
                    .decode(pem.lines().filter(|line| !line.starts_with('-')).collect::<String>());
                let pair = RsaKeyPair::from_pkcs8(&der.unwrap()).unwrap();
                let RsaPublicKeyComponents::<Vec<u8>> { n, e } = pair.public().into();
                let sign = move |message: &[u8]| {
                    let mut signed = vec![0; 256];
                    pair.sign(&signature::RSA_PKCS1_SHA256, &random, message, &mut signed).map(|()| signed).unwrap()
                };
                (json!({"kty": "RSA", "n": text(&n), "e": text(&e)}), Box::new(sign))
            }
            "ES256" => {
                let curve = &signature::ECDSA_P256_SHA256_FIXED_SIGNING;
                let pair = EcdsaKeyPair::from_pkcs8(
                    curve,
                    EcdsaKeyPair::generate_pkcs8(curve, &random).unwrap().as_ref(),
                    &random,
                )
                .unwrap();
                let (x, y) = pair.public_key().as_ref()[1..].split_at(32);
                let jwk = json!({"kty": "EC", "crv": "P-256", "x": text(x), "y": text(y)});
                (jwk, Box::new(move |message| pair.sign(&random, message).unwrap().as_ref().into()))
            }
            _ => {
                let pair = Ed25519KeyPair::from_seed_unchecked(&rand::random::<[u8; 32]>()).unwrap();
                let jwk = json!({"kty": "OKP", "crv": "Ed25519", "x": text(pair.public_key().as_ref())});
                (jwk, Box::new(move |message| pair.sign(message).as_ref().into()))
            }
        };
        Self { jwk: but(but(jwk, "kid", json!(id)), "alg", json!(algorithm)), sign }
    }

    fn token(&self, field: &str, value: Value) -> String {
        let claims = but(but(claims("u"), "iss", json!("https://id.example")), "aud", json!(["web", "stockade"]));
        jwt(json!({"alg": self.jwk["alg"], "kid": self.jwk["kid"]}), &but(claims, field, value), &self.sign)
    }

    fn good_token(&self) -> String {
        self.token("jti", json!(rand::random::<u32>()))
    }
}

/// The shop's JWKS, or with `None`, its outage; and how often it has been fetched.
type Published = Arc<Mutex<(Option<Value>, usize)>>;

async fn cluster_with_jwks(keys: Option<Value>) -> (Cluster, Api, Published) {
    let (mut cluster, published) = (Cluster::running(3, 3), Published::new(Mutex::new((keys, 0))));
    let (listener, shared) = (router::api::bind(&format!("{}:0", cluster.host)).await.unwrap(), published.clone());
    let url = format!("http://{}/jwks?secret=hush", listener.local_addr().unwrap());
    let serve = async move || {
        let (keys, fetches) = &mut *shared.lock().unwrap();
        *fetches += 1;
        keys.as_ref().map(|keys| json!({"keys": keys}).to_string()).ok_or(StatusCode::BAD_GATEWAY)
    };
    tokio::spawn(router::api::serve_routes(listener, axum::Router::new().fallback(serve), std::future::pending()));
    let api = cluster.router(&format!("--jwks-url {url} {JWT_FLAGS}")).await;
    (cluster, api, published)
}

#[tokio::test]
async fn the_shop_s_own_keys_sign_for_its_issuer_and_audience_only() {
    let signers = ["RS256", "ES256", "EdDSA"].map(|algorithm| Signer::new(algorithm, algorithm));
    let (for_encrypting, shared) =
        (Signer::new("EdDSA", "enc"), json!({"kty": "oct", "k": BASE64.encode("published")}));
    let others = [but(for_encrypting.jwk.clone(), "use", json!("enc")), shared, json!({"kty": "new"})];
    let (cluster, api, _) =
        cluster_with_jwks(Some(others.into_iter().chain(signers.iter().map(|signer| signer.jwk.clone())).collect()))
            .await;
    for signer in &signers {
        with_token(&api, &signer.good_token()).await.is("200");
        for (field, value, cause) in [
            ("iss", json!("https://other.example"), "another `iss`"),
            ("iss", Value::Null, "needs `iss`"),
            ("aud", json!("web"), "another `aud`"),
            ("aud", Value::Null, "needs `aud`"),
            ("exp", json!(1), "has expired"),
        ] {
            // The second time, its signature is remembered.
            let token = signer.token(field, value);
            crowd(2, 1, async |_| is_refused(&api, &token, cause).await).await;
        }
        let name = signer.jwk["kid"].as_str().unwrap();
        is_refused(&api, &Signer::new(name, name).good_token(), "not signed with a key of the shop's").await;
    }
    is_refused(&api, &for_encrypting.good_token(), "not signed with a key").await;
    let public_key = BASE64.decode(signers[2].jwk["x"].as_str().unwrap()).unwrap();
    for secret in [public_key, "published".into()] {
        is_refused(&api, &hs256(secret, &claims("u")), "not signed with this cluster's").await;
    }
    cluster.buyer(&api, "u").get("/v1/sales").await.is("200");

    let router = |flags: &str| cluster.run(&api, &format!("router --cluster cluster --listen 127.0.0.1:0 {flags}"));
    router("--jwks-url https://127.0.0.1:1/").fails_saying("--jwt-audience");
    router(&format!("--jwks-url http://id.invalid/ {JWT_FLAGS}")).fails_saying("must begin with https://");
}

#[tokio::test]
async fn a_new_key_is_fetched_on_sight_but_not_for_every_bad_token() {
    let [old, new, stranger] = ["old", "new", "stranger"].map(|id| Signer::new("EdDSA", id));
    let (cluster, api, published) = cluster_with_jwks(None).await;
    let (publish, old_token) = (|keys| published.lock().unwrap().0 = keys, old.good_token());
    with_token(&api, &old_token).await.is("503 unavailable");
    publish(Some(json!([old.jwk])));
    until("the first key", 200, async || with_token(&api, &old_token).await.status).await;

    publish(None);
    let (start, before) = (std::time::Instant::now(), published.lock().unwrap().1);
    let bad = crowd(500, 50, async |_| with_token(&api, &stranger.good_token()).await).await;
    assert_eq!(tally(&bad), "500 x 401 unauthenticated");
    assert!(published.lock().unwrap().1 - before <= 2 + start.elapsed().as_secs() as usize / 2);
    with_token(&api, &old.good_token()).await.is("200");

    publish(Some(json!([new.jwk])));
    until("the new key", 200, async || with_token(&api, &new.good_token()).await.status).await;
    is_refused(&api, &old_token, "not signed with a key").await;
    let log = cluster.processes["router-1"].log();
    assert!(log.contains("502 Bad Gateway") && !log.contains("hush"), "{log}");
}
