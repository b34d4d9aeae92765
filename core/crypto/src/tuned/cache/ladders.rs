//! How many uses earn a table of each width.

use crate::tuned::table::Window;

/// A window, and the uses that earn it.
pub(in crate::tuned) type Rung = (Window, u64);

/// The first table of a key, on every ladder.
pub(super) const NARROWEST: Window = Window(7);

/// A key climbs when its uses so far would have repaid about half of the wider table. The
/// generator serves every signature, so its early uses promise more than a key's.
#[derive(Clone, Copy, Default)]
pub(in crate::tuned) struct Ladders {
    pub key: &'static [Rung],
    pub generator: &'static [Rung],
}

impl Ladders {
    /// For a back end whose additions cost more than fetching their operands.
    pub const ARITHMETIC_BOUND: Ladders = Ladders {
        key: &[(NARROWEST, 48), (Window(10), 800), (Window(13), 40_000)],
        generator: &[(Window(10), 500), (Window(13), 1_000), (Window(16), 600_000)],
    };

    /// For one so fast that page faults are much of a table's price, and that loses in cache misses
    /// what the widest tables save in additions.
    #[cfg(target_arch = "x86_64")]
    pub const MEMORY_BOUND: Ladders = Ladders {
        key: &[(NARROWEST, 128), (Window(10), 2_000)],
        generator: &[(Window(10), 2_000), (Window(13), 20_000)],
    };
}
