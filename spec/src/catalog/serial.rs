use super::Check;

pub(super) const CHECKS: &[Check] = &[
    Check::tlc("Serial/examples", "MCSerial", "11 worked ledgers"),
    Check::types("Serial/types", "MCSerial"),
];
