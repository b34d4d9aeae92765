//! Amounts of memory, as people write them.

/// `K`, `M`, `G` and `T` count in powers of 1,024, with or without `B` or `iB`.
pub fn parse(text: &str) -> Result<usize, String> {
    let text = text.trim().to_ascii_lowercase();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let prefix = unit.strip_suffix('b').unwrap_or(unit);
    let prefix = prefix.strip_suffix('i').filter(|rest| !rest.is_empty()).unwrap_or(prefix);
    let power = ["", "k", "m", "g", "t"].iter().position(|known| *known == prefix);
    let number = number.trim().parse::<f64>().ok().filter(|number| *number >= 0.0);
    match (number, power) {
        (Some(number), Some(power)) => Ok((number * 1024f64.powi(power as i32)) as usize),
        _ => Err("write a number and a unit, such as 512MiB or 2G".into()),
    }
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn sizes_take_the_usual_spellings() {
        for text in ["1536M", "1536mb", "1536 MiB", "1536Mi", "1.5G", "1610612736", "1610612736B"] {
            assert_eq!(parse(text), Ok(1536 << 20), "{text}");
        }
        for text in ["", "G", "-1G", "1X", "1i", "1,5G", "NaN", "inf"] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
