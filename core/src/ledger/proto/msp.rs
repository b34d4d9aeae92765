//! Identities and membership service providers.

messages! {
    struct SerializedIdentity<'a> {
        1 msp_id: &'a str,
        2 id_bytes: &'a [u8],
    }
    struct MspConfig<'a> {
        1 kind: i32,
        2 config: &'a [u8],
    }
    struct X509MspConfig<'a> {
        1 name: &'a str,
        2 root_certs: Vec<&'a [u8]>,
        3 intermediate_certs: Vec<&'a [u8]>,
        4 admins: Vec<&'a [u8]>,
        5 revocation_list: Vec<&'a [u8]>,
        7 units: Vec<UnitIdentifier<'a>>,
        8 crypto: Option<MspCrypto<'a>>,
        9 tls_root_certs: Vec<&'a [u8]>,
        10 tls_intermediate_certs: Vec<&'a [u8]>,
        11 node_units: Option<NodeUnits<'a>>,
    }
    struct UnitIdentifier<'a> {
        1 certificate: &'a [u8],
        2 unit: &'a str,
    }
    struct MspCrypto<'a> {
        1 signature_hash_family: &'a str,
        2 identifier_hash_function: &'a str,
    }
    struct NodeUnits<'a> {
        1 enable: bool,
        2 client: Option<UnitIdentifier<'a>>,
        3 peer: Option<UnitIdentifier<'a>>,
        4 admin: Option<UnitIdentifier<'a>>,
        5 orderer: Option<UnitIdentifier<'a>>,
    }
    struct IdemixMspConfig<'a> {
        1 name: &'a str,
    }
    struct IdemixIdentity<'a> {
        1 nym_x: &'a [u8],
        2 nym_y: &'a [u8],
    }
}
