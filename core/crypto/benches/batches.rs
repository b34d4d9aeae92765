//! CPU time of each mode on the same inputs: `cargo bench -p fabreplay-crypto`.
//!
//! Each figure is the least of several runs on one thread, and the modes take turns.

use std::hint::black_box;

use cpu_time::ThreadTime;
use fabreplay_crypto::*;

/// The program's allocator. It asks for huge pages, which makes tables cheaper to build and read.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const MODES: [fn() -> Crypto; 4] = [
    || Crypto::new(Mode::Library, BUDGET_BYTES),
    || Crypto::new(Mode::Portable, BUDGET_BYTES),
    || Crypto::without_avx512(BUDGET_BYTES),
    || Crypto::new(Mode::Auto, BUDGET_BYTES),
];
const BUDGET_BYTES: usize = 256 << 20;
const BATCH: usize = 1500;

fn main() {
    let [library, portable, narrow, auto] = MODES.map(|new| new().backend());
    println!(
        "| Microseconds each | {library} | {portable} | {narrow} | {auto} | {library} / {auto} |"
    );
    println!("|---|--:|--:|--:|--:|--:|");
    let bytes: Vec<u8> = (0..1u32 << 18).flat_map(|i| sha256(&[&i.to_be_bytes()])).collect();
    verifying(&bytes);
    signing(&bytes);
    hashing(&bytes);
}

fn verifying(bytes: &[u8]) {
    let signers: Vec<_> = (0..20_000).map(signer).collect();
    for (keys, count) in [(13, 90_000), (2000, 90_000), (20_000, 300_000), (20_000, 3000)] {
        let requests = requests(&signers[..keys], bytes, count);
        let signatures = Crypto::new(Mode::Auto, BUDGET_BYTES).sign_batch(&requests);
        let claims: Vec<_> = (requests.iter().zip(&signatures))
            .map(|(&(signer, parts), signature)| Signed {
                key: signer.public_key(),
                hash: MessageHash::Sha256,
                parts,
                signature,
            })
            .collect();
        let verify_all = |crypto: &Crypto, claims: &[Signed], batch| {
            // The library keeps nothing between calls, so a sample of the claims will do.
            let claims = if crypto.backend() == "library" { &claims[..300] } else { claims };
            for batch in claims.chunks(batch) {
                assert!(crypto.verify_batch(batch).iter().all(|&valid| valid));
            }
            claims.len()
        };
        let name = format!("Verify {count} by {keys} keys, from no tables");
        compare(&name, if keys < 100 || count < keys { 3 } else { 1 }, |mode| {
            verify_all(&MODES[mode](), &claims, BATCH)
        });
        if keys < 100 {
            let warm = MODES.map(|new| new());
            warm.iter().for_each(|crypto| _ = verify_all(crypto, &claims, BATCH));
            for batch in [BATCH, 100, 3] {
                compare(&format!("The same with its tables, {batch} to a batch"), 7, |mode| {
                    verify_all(&warm[mode], &claims[..(4 * BATCH).min(100 * batch)], batch)
                });
            }
        }
    }
}

fn signing(bytes: &[u8]) {
    let signers: Vec<_> = (0..13).map(signer).collect();
    let requests = requests(&signers, bytes, BATCH);
    let warm = MODES.map(|new| new());
    compare("Sign", 5, |mode| black_box(warm[mode].sign_batch(&requests)).len());
}

/// What the engine hashes for 500 Smallbank transactions, which it takes as one batch.
fn hashing(bytes: &[u8]) {
    let hashers = MODES.map(|new| new());
    for (name, count, kinds) in [
        ("a payload and two endorsed responses", 500, &[&[3900][..], &[330, 830], &[330, 830]][..]),
        ("a transaction's id and proposal", 500, &[&[24, 830], &[120, 860, 70]]),
        ("4,000 bytes of one of 5 blocks", 5, &[&[4000; 100]]),
        ("4,000 bytes of one of 16 blocks", 16, &[&[4000; 100]]),
    ] {
        let (mut messages, mut rest) = (Messages::default(), bytes);
        for lengths in kinds.iter().cycle().take(count * kinds.len()) {
            // Real lengths vary a little, so that messages do not end in step.
            let mut part = |length: &usize| rest.split_off(..length + usize::from(rest[0] % 8));
            messages.push(lengths.iter().map(|length| part(length).expect("there are enough")));
        }
        let items = if count < 500 { count * 100 } else { count };
        compare(&format!("Hash {name}"), 15, |mode| {
            black_box(hashers[mode].sha256_batch(&messages));
            items
        });
    }
}

fn signer(number: u32) -> SigningKey {
    SigningKey::from_seed(KeyKind::P256, sha256(&[&number.to_be_bytes()]))
}

/// Distinct 32-byte messages, so that hashing hardly counts, by signers drawn at random.
fn requests<'a>(
    signers: &'a [SigningKey],
    bytes: &'a [u8],
    count: usize,
) -> Vec<(&'a SigningKey, [&'a [u8]; 3])> {
    let request = |message: &'a [u8]| {
        let draw = u32::from_be_bytes([0, message[0], message[1], message[2]]) as usize;
        (&signers[draw % signers.len()], [message, &[], &[]])
    };
    bytes.windows(32).step_by(8).take(count).map(request).collect()
}

/// Prints one row. `work` takes an index into `MODES` and tells how many items it handled.
fn compare(name: &str, runs: usize, work: impl Fn(usize) -> usize) {
    let mut least = [f64::INFINITY; MODES.len()];
    for _ in 0..runs {
        for (mode, least) in least.iter_mut().enumerate() {
            let start = ThreadTime::now();
            let items = work(mode);
            *least = least.min(start.elapsed().as_secs_f64() * 1e6 / items as f64);
        }
    }
    let [library, portable, narrow, auto] = least;
    println!(
        "| {name} | {library:.2} | {portable:.2} | {narrow:.2} | {auto:.2} | {:.1} |",
        library / auto
    );
}
