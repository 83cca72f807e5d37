//! The flags for how a router faces its callers.

use std::net::IpAddr;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use clap::builder::{NonEmptyStringValueParser, RangedU64ValueParser};
use ipnet::IpNet;
use ledger::input::check_link;
use reqwest::Url;
use router::Rate;
use router::api::{AddressLimit, Issuer, MAX_CONNECTIONS, Options, Origin, TlsFiles};

const ADDRESS_LIMIT: AddressLimit = AddressLimit { rate: Rate { calls: 1000, seconds: 5 }, spares_private: true };

#[derive(Args)]
#[command(next_help_heading = "Facing buyers")]
pub struct FrontFlags {
    /// Serve TLS with this PEM certificate chain. It is reloaded when it changes
    #[arg(long, env = "STOCKADE_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// Its private key, in PEM
    #[arg(long, env = "STOCKADE_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
    /// Accept buyer tokens that are signed with a key from here
    #[arg(long, env = "STOCKADE_JWKS_URL", value_name = "URL", requires_all = ["jwt_issuer", "jwt_audience"], hide_env_values = true)]
    jwks_url: Option<Url>,
    /// The `iss` that those tokens must have
    #[arg(long, env = "STOCKADE_JWT_ISSUER", value_name = "ISS", requires = "jwks_url")]
    jwt_issuer: Option<String>,
    /// The `aud` that they must have
    #[arg(long, env = "STOCKADE_JWT_AUDIENCE", value_name = "AUD", requires = "jwks_url")]
    jwt_audience: Option<String>,
    /// Let buyers register and sign in at the storefront. Anyone can register twice
    #[arg(long, env = "STOCKADE_ACCOUNTS")]
    accounts: bool,
    /// The shop's own sign-in, which sends buyers back to the storefront with a token
    #[arg(long, env = "STOCKADE_SIGN_IN_URL", value_name = "URL", value_parser = parse_link)]
    sign_in_url: Option<String>,
    /// What the storefront calls itself [default: Flash sales]
    #[arg(long, env = "STOCKADE_SHOP_NAME", value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    shop_name: Option<String>,
    /// Let pages of these origins call the API, such as https://shop.example
    #[arg(long, env = "STOCKADE_CORS_ORIGIN", value_name = "ORIGIN", value_delimiter = ',')]
    cors_origin: Vec<Origin>,
    /// New-order calls for each buyer token, or off
    #[arg(long, env = "STOCKADE_BUYER_LIMIT", value_name = "RATE", default_value = "5/5s", value_parser = parse_limit)]
    buyer_limit: Limit,
    /// Calls without a key for each client address, or off [default: 1000/5s, for public addresses only]
    #[arg(long, env = "STOCKADE_ADDRESS_LIMIT", value_name = "RATE", value_parser = parse_limit)]
    address_limit: Option<Limit>,
    /// Believe X-Forwarded-For from these addresses or networks, such as 10.0.0.0/8
    #[arg(long, env = "STOCKADE_TRUSTED_PROXY", value_name = "NETWORK", value_delimiter = ',', value_parser = parse_network)]
    trusted_proxy: Vec<IpNet>,
    /// At this many connections, close the longest idle to make room
    #[arg(long, env = "STOCKADE_MAX_CONNECTIONS", value_name = "N", default_value_t = MAX_CONNECTIONS, value_parser = RangedU64ValueParser::<usize>::new().range(16..=1 << 24))]
    max_connections: usize,
}

#[derive(Clone)]
struct Limit(Option<Rate>);

fn parse_limit(text: &str) -> Result<Limit, &'static str> {
    (text != "off").then(|| text.parse()).transpose().map(Limit)
}

fn parse_link(text: &str) -> Result<String, String> {
    check_link("", text, &["https://", "http://"])
        .map(|()| text.into())
        .map_err(|invalid| format!("it {}", invalid.problem))
}

fn parse_network(text: &str) -> Result<IpNet, &'static str> {
    let network = text.trim().parse().or_else(|_| text.trim().parse::<IpAddr>().map(IpNet::from));
    network.map_err(|_| "it must be an IP address, or a network such as 10.0.0.0/8")
}

impl FrontFlags {
    pub fn scheme(&self) -> &'static str {
        if self.tls_cert.is_some() { "https" } else { "http" }
    }

    pub fn options(self) -> Result<Options> {
        // The rest are for connections that are closing, and for the router's own.
        let room = usize::try_from(rlimit::Resource::NOFILE.get_soft()? / 4 * 3).unwrap_or(usize::MAX);
        let issuer = self.jwks_url.zip(self.jwt_issuer.zip(self.jwt_audience));
        Ok(Options {
            issuer: issuer.map(|(jwks_url, (name, audience))| Issuer { jwks_url, name, audience }),
            origins: self.cors_origin,
            tls: self.tls_cert.zip(self.tls_key).map(|(certificate, key)| TlsFiles { certificate, key }),
            buyer_limit: self.buyer_limit.0,
            address_limit: match self.address_limit {
                Some(Limit(rate)) => rate.map(|rate| AddressLimit { rate, spares_private: false }),
                None => Some(ADDRESS_LIMIT),
            },
            proxies: self.trusted_proxy,
            max_connections: self.max_connections.min(room),
            has_accounts: self.accounts,
            sign_in_url: self.sign_in_url,
            shop_name: self.shop_name,
            is_demo: false,
        })
    }
}
