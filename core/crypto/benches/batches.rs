//! CPU time of each mode on the same inputs: `cargo bench -p fabreplay-crypto`.
//!
//! Each figure is the least of several runs on one thread, and the modes take turns.

use std::hint::black_box;

use cpu_time::ThreadTime;
use fabreplay_crypto::*;

/// The program's allocator. It asks for huge pages, which makes tables cheaper to build and read.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const MODES: [Mode; 3] = [Mode::Library, Mode::Portable, Mode::Auto];
const BUDGET_BYTES: usize = 256 << 20;
const BATCH: usize = 2000;

fn main() {
    let [library, portable, auto] = MODES.map(|mode| Crypto::new(mode, 0).backend());
    println!("| Microseconds each | {library} | {portable} | {auto} | {library} / {auto} |");
    println!("|---|--:|--:|--:|--:|");
    let bytes: Vec<u8> = (0..1u32 << 18).flat_map(|i| sha256(&[&i.to_be_bytes()])).collect();
    verifying(&bytes);
    signing(&bytes);
    hashing(&bytes);
}

fn verifying(bytes: &[u8]) {
    for (keys, count) in [(13, 90_000), (2000, 90_000), (20_000, 300_000)] {
        let signers: Vec<_> = (0..keys).map(signer).collect();
        let requests = requests(&signers, bytes, count);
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
            let claims = if crypto.backend() == "library" { &claims[..BATCH] } else { claims };
            for batch in claims.chunks(batch) {
                assert!(crypto.verify_batch(batch).iter().all(|&valid| valid));
            }
            claims.len()
        };
        let name = format!("Verify {count} by {keys} keys, from no tables");
        compare(&name, if keys < 100 { 5 } else { 1 }, |mode| {
            verify_all(&Crypto::new(MODES[mode], BUDGET_BYTES), &claims, BATCH)
        });
        if keys < 100 {
            let warm = MODES.map(|mode| Crypto::new(mode, BUDGET_BYTES));
            warm.iter().for_each(|crypto| _ = verify_all(crypto, &claims, BATCH));
            for batch in [BATCH, 100, 3] {
                compare(&format!("The same with its tables, {batch} to a batch"), 7, |mode| {
                    verify_all(&warm[mode], &claims[..3 * BATCH], batch)
                });
            }
        }
    }
}

fn signing(bytes: &[u8]) {
    let signers: Vec<_> = (0..13).map(signer).collect();
    let requests = requests(&signers, bytes, BATCH);
    let warm = MODES.map(|mode| Crypto::new(mode, BUDGET_BYTES));
    compare("Sign", 5, |mode| black_box(warm[mode].sign_batch(&requests)).len());
}

fn hashing(bytes: &[u8]) {
    for (name, message_bytes, parts) in [
        ("1,300 bytes in 2 parts", 1300, 2),
        ("4,000 bytes", 4000, 1),
        ("400,000 bytes in 100 parts", 400_000, 100),
    ] {
        let mut messages = Messages::default();
        for message in bytes.chunks_exact(message_bytes) {
            messages.push(message.chunks(message_bytes / parts));
        }
        compare(&format!("Hash {name}"), 25, |mode| {
            black_box(Crypto::new(MODES[mode], 0).sha256_batch(&messages)).len()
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
    let [library, portable, auto] = least;
    println!("| {name} | {library:.2} | {portable:.2} | {auto:.2} | {:.1} |", library / auto);
}
