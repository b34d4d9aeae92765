//! A peer refuses a message that is too large by its header, and goes on serving.

use std::fs;
use std::future::poll_fn;

use tonic::body::Body;
use tonic::codegen::{Service, http};
use tonic::transport::Endpoint;
use tonic::{Code, Status};

use super::Site;

#[test]
fn a_message_beyond_the_limit_is_refused_unread() {
    let site = Site::of_mixed().planned(1);
    site.edit("plan.toml", "plan.toml", |plan| plan.replace("tls = true", "tls = false"));
    let _peer = site.start_peer(0, "");
    site.await_status("plan.toml", |peers| peers[0]["finished"] == false);
    let plan: toml::Table = fs::read_to_string(site.path("plan.toml")).unwrap().parse().unwrap();
    let address = format!("http://{}", plan["peer"][0]["address"].as_str().unwrap());

    // Not compressed, and 528 MiB long.
    let header = String::from("\0\x21\0\0\0");
    let request = http::Request::post(format!("{address}/fabreplay.cluster.v1.Peer/Blocks"));
    let request = request.header("content-type", "application/grpc").body(Body::new(header));
    let response = tokio::runtime::Runtime::new().unwrap().block_on(async {
        let mut channel = Endpoint::from_shared(address).unwrap().connect().await.unwrap();
        poll_fn(|context| channel.poll_ready(context)).await.unwrap();
        channel.call(request.unwrap()).await.unwrap()
    });
    let status = Status::from_header_map(response.headers()).unwrap();
    assert_eq!(status.code(), Code::OutOfRange, "{status}");
    site.text("cluster status plan.toml", 0);
}
