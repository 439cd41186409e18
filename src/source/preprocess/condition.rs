//! The arithmetic of `#if` (C99 6.10.1).

use super::error::{Result, descend, error};
use super::token::{PpToken, PpTokenKind, Symbols};

/// The widest integer type is OpenCL C's reserved `long long`, which has 128 bits.
#[derive(Clone, Copy)]
struct ConditionValue {
    bits: i128,
    is_unsigned: bool,
}

impl From<bool> for ConditionValue {
    fn from(holds: bool) -> ConditionValue {
        ConditionValue { bits: holds.into(), is_unsigned: false }
    }
}

/// `tokens` have been expanded; `last` is where to point if they end too soon.
pub(super) fn holds(tokens: &[PpToken], last: PpToken, symbols: &Symbols) -> Result<bool> {
    let mut parser = Parser { tokens, last, symbols, depth: 0 };
    let value = parser.expression(COMMA, true)?;
    match parser.tokens.first() {
        Some(&extra) => error(extra, format!("expected an operator in this condition, not `{}`", &symbols[extra])),
        None => Ok(value.bits != 0),
    }
}

const COMMA: u8 = 0;
const CONDITIONAL: u8 = 1;
const UNARY: u8 = 12;

fn precedence(operator: &str) -> Option<u8> {
    Some(match operator {
        "," => COMMA,
        "?" => CONDITIONAL,
        "||" => 2,
        "&&" => 3,
        "|" => 4,
        "^" => 5,
        "&" => 6,
        "==" | "!=" => 7,
        "<" | ">" | "<=" | ">=" => 8,
        "<<" | ">>" => 9,
        "+" | "-" => 10,
        "*" | "/" | "%" => 11,
        _ => return None,
    })
}

struct Parser<'a> {
    tokens: &'a [PpToken],
    last: PpToken,
    symbols: &'a Symbols,
    depth: usize,
}

impl Parser<'_> {
    fn expect(&mut self, wanted: &str) -> Result<()> {
        match self.tokens.split_off_first() {
            Some(&token) if &self.symbols[token] == wanted => Ok(()),
            other => error(*other.unwrap_or(&self.last), format!("expected `{wanted}` in this condition")),
        }
    }

    /// Takes operators that bind at least as tightly as `least`. Only an evaluated operand can divide by zero.
    fn expression(&mut self, least: u8, is_evaluated: bool) -> Result<ConditionValue> {
        self.depth += 1;
        let value = descend(self.depth, self.last, "this condition is nested too deep", || {
            let mut left = self.operand(is_evaluated)?;
            while let Some(&operator) = self.tokens.first()
                && let Some(level) = precedence(&self.symbols[operator]).filter(|&level| level >= least)
            {
                self.tokens = &self.tokens[1..];
                left = self.operation(left, operator, level, is_evaluated)?;
            }
            Ok(left)
        });
        self.depth -= 1;
        value
    }

    fn operation(
        &mut self,
        left: ConditionValue,
        operator: PpToken,
        level: u8,
        is_evaluated: bool,
    ) -> Result<ConditionValue> {
        let spelling = &self.symbols[operator];
        let holds = left.bits != 0;
        if spelling == "?" {
            let yes = self.expression(COMMA, is_evaluated && holds)?;
            self.expect(":")?;
            let no = self.expression(CONDITIONAL, is_evaluated && !holds)?;
            let bits = if holds { yes.bits } else { no.bits };
            return Ok(ConditionValue { bits, is_unsigned: yes.is_unsigned || no.is_unsigned });
        }
        let is_decided = spelling == if holds { "||" } else { "&&" };
        let right = self.expression(level + 1, is_evaluated && !is_decided)?;
        if is_evaluated && right.bits == 0 && matches!(spelling, "/" | "%") {
            return error(operator, "this condition divides by zero");
        }
        Ok(binary(left, spelling, right))
    }

    fn operand(&mut self, is_evaluated: bool) -> Result<ConditionValue> {
        let Some(&token) = self.tokens.split_off_first() else {
            return error(self.last, "this condition ends where a value should be");
        };
        let spelling = &self.symbols[token];
        let value = match (token.kind, spelling) {
            (PpTokenKind::Number, _) => integer(spelling),
            (PpTokenKind::Character, _) => character(spelling),
            (PpTokenKind::Name, _) if self.tokens.first().is_some_and(|next| next.kind == PpTokenKind::Open) => {
                return error(token, format!("`{spelling}` is called in a condition, but is not a macro"));
            }
            (PpTokenKind::Name, _) => Some((spelling == "true").into()),
            (PpTokenKind::Open, _) => {
                let inside = self.expression(COMMA, is_evaluated)?;
                self.expect(")")?;
                Some(inside)
            }
            (_, "+" | "-" | "~" | "!") => {
                let value = self.expression(UNARY, is_evaluated)?;
                Some(match spelling {
                    "-" => ConditionValue { bits: value.bits.wrapping_neg(), ..value },
                    "~" => ConditionValue { bits: !value.bits, ..value },
                    "!" => (value.bits == 0).into(),
                    _ => value,
                })
            }
            _ => None,
        };
        value.map_or_else(|| error(token, format!("expected an integer in this condition, not `{spelling}`")), Ok)
    }
}

fn binary(left: ConditionValue, operator: &str, right: ConditionValue) -> ConditionValue {
    let a = left.bits;
    let b = right.bits;
    let is_unsigned = left.is_unsigned || right.is_unsigned;
    let order = if is_unsigned { (a as u128).cmp(&(b as u128)) } else { a.cmp(&b) };
    let shift = (b as u128).min(128) as u32;
    let bits = match operator {
        "," => return right,
        "||" => return (a != 0 || b != 0).into(),
        "&&" => return (a != 0 && b != 0).into(),
        "==" => return order.is_eq().into(),
        "!=" => return order.is_ne().into(),
        "<" => return order.is_lt().into(),
        ">" => return order.is_gt().into(),
        "<=" => return order.is_le().into(),
        ">=" => return order.is_ge().into(),
        "<<" => return ConditionValue { bits: a.unbounded_shl(shift), ..left },
        ">>" if left.is_unsigned => return ConditionValue { bits: (a as u128).unbounded_shr(shift) as i128, ..left },
        ">>" => return ConditionValue { bits: a.unbounded_shr(shift), ..left },
        "|" => a | b,
        "^" => a ^ b,
        "&" => a & b,
        "+" => a.wrapping_add(b),
        "-" => a.wrapping_sub(b),
        "*" => a.wrapping_mul(b),
        _ if b == 0 => 0,
        "/" if is_unsigned => (a as u128 / b as u128) as i128,
        "/" => a.wrapping_div(b),
        _ if is_unsigned => (a as u128 % b as u128) as i128,
        _ => a.wrapping_rem(b),
    };
    ConditionValue { bits, is_unsigned }
}

fn integer(spelling: &str) -> Option<ConditionValue> {
    let digits = spelling.trim_end_matches(['u', 'U', 'l', 'L']);
    let (radix, start) = match digits.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, 2),
        [b'0', b'b' | b'B', ..] => (2, 2),
        [b'0', ..] => (8, 0),
        _ => (10, 0),
    };
    let bits = u128::from_str_radix(&digits[start..], radix).ok()? as i128;
    Some(ConditionValue { bits, is_unsigned: bits < 0 || spelling.contains(['u', 'U']) })
}

/// A `char` is signed. Several characters make an `int`, the first one highest.
fn character(spelling: &str) -> Option<ConditionValue> {
    let inside = spelling.trim_start_matches('L').strip_prefix('\'')?.strip_suffix('\'')?;
    let code = |written: &str| match written.as_bytes() {
        [b'\\', b'x' | b'u' | b'U', ..] => u32::from_str_radix(&written[2..], 16).ok(),
        [b'\\', b'0'..=b'7', ..] => u32::from_str_radix(&written[1..], 8).ok(),
        [b'\\', b'e'] => Some(27),
        // These stand for the codes from 7 on.
        &[b'\\', letter] => Some("abtnvfr".find(letter as char).map_or(letter.into(), |index| 7 + index as u32)),
        _ => written.chars().last().map(u32::from),
    };
    let written = regex::regex!(r"\\[xuU][0-9a-fA-F]+|\\[0-7]{1,3}|\\?.").find_iter(inside);
    let codes = written.map(|found| code(found.as_str())).collect::<Option<Vec<u32>>>()?;
    let bits = match codes[..] {
        [] => return None,
        [code] if spelling.starts_with('L') => code as i32,
        [code] => (code as i8).into(),
        _ => codes.iter().fold(0, |all, &code| all << 8 | i32::from(code as u8)),
    };
    Some(ConditionValue { bits: bits.into(), is_unsigned: false })
}
