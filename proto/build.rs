//! Compiles the gRPC contracts with protox, so that building needs no protoc.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=contracts");
    #[cfg(feature = "grpc")]
    {
        let files = ["agent.proto", "manager.proto", "peer.proto", "raft.proto"];
        tonic_prost_build::configure()
            .bytes(".")
            .compile_fds(protox::compile(files, ["contracts"])?)?;
    }
    Ok(())
}
