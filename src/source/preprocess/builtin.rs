//! The macros that the preprocessor works out itself.

use super::error::{Result, error};
use super::state::{Meaning, Preprocessor};
use super::token::{PpToken, PpTokenKind};

/// `__FILE__` in the main file. It ends up in reports, so it is not the user's path.
const MAIN: &str = "<kernel>";

// What the compilers of most drivers, which are built on clang, say that they have.
const ATTRIBUTES: &str = "address_space alias aligned always_inline annotate cold const convergent deprecated \
    ext_vector_type fallthrough flatten format hot intel_reqd_sub_group_size may_alias mode noduplicate noinline \
    nonnull noreturn nosvm nothrow opencl_unroll_hint optnone overloadable packed pure reqd_work_group_size section \
    unavailable unused used vec_type_hint vector_size visibility warn_unused_result weak work_group_size_hint";
const FUNCTIONS: &str = "abs add_overflow assume assume_aligned astype bitreverse8 bitreverse16 bitreverse32 \
    bitreverse64 bswap16 bswap32 bswap64 choose_expr clz clzl clzll constant_p convertvector ctz ctzl ctzll expect \
    fabs fabsf ffs fma fmaf huge_val huge_valf inf inff isinf isnan memcpy memmove memset mul_overflow nan nanf \
    offsetof parity popcount popcountl popcountll prefetch rotateleft8 rotateleft16 rotateleft32 rotateleft64 \
    rotateright8 rotateright16 rotateright32 rotateright64 shufflevector sqrt sqrtf sub_overflow trap \
    types_compatible_p unreachable";
const FEATURES: &str = "attribute_deprecated_with_message attribute_ext_vector_type attribute_overloadable \
    attribute_unavailable_with_message enumerator_attributes";
const EXTENSIONS: &str = "c_alignas c_alignof c_generic_selections c_static_assert overloadable_unmarked";

type BuiltinMacro = fn(&mut Preprocessor, PpToken) -> Result<PpToken>;

const BUILT_IN: [(&str, BuiltinMacro); 15] = [
    ("__LINE__", |this, at| Ok(this.number(this.files.numbering(at.origin.end - 1).1, at))),
    ("__FILE__", Preprocessor::file_name),
    ("__FILE_NAME__", Preprocessor::file_name),
    ("__INCLUDE_LEVEL__", |this, at| Ok(this.number(this.frames.len() - 1, at))),
    ("__COUNTER__", |this, at| {
        this.counter += 1;
        Ok(this.number(this.counter - 1, at))
    }),
    // Fixed, so that a source always gives the same text.
    ("__DATE__", |this, at| Ok(this.token(PpTokenKind::String, "\"Jan  1 1970\"", at))),
    ("__TIME__", |this, at| Ok(this.token(PpTokenKind::String, "\"00:00:00\"", at))),
    ("__has_include", |this, at| this.has_include(at, false)),
    ("__has_include_next", |this, at| this.has_include(at, true)),
    ("__has_attribute", |this, at| this.has(at, |name| lists(ATTRIBUTES, name))),
    ("__has_c_attribute", |this, at| this.has(at, |_| false)),
    ("__has_declspec_attribute", |this, at| this.has(at, |_| false)),
    ("__has_builtin", |this, at| {
        this.has(at, |name| name.strip_prefix("builtin_").is_some_and(|name| lists(FUNCTIONS, name)))
    }),
    ("__has_feature", |this, at| this.has(at, |name| lists(FEATURES, name))),
    ("__has_extension", |this, at| this.has(at, |name| lists(FEATURES, name) || lists(EXTENSIONS, name))),
];

fn lists(list: &str, name: &str) -> bool {
    list.split(' ').any(|listed| listed == name)
}

impl Preprocessor {
    pub fn define_built_ins(&mut self) {
        for (name, value) in BUILT_IN {
            let symbol = self.symbols.intern(name);
            self.name(symbol).meaning = Meaning::BuiltIn(value);
        }
    }

    fn number(&mut self, value: usize, at: PpToken) -> PpToken {
        self.token(PpTokenKind::Number, &value.to_string(), at)
    }

    fn file_name(&mut self, at: PpToken) -> Result<PpToken> {
        let included = self.frames[1..].last().and_then(|frame| frame.path.as_ref()?.file_name()?.to_str());
        let name = self.files.numbering(at.origin.start).0.map_or(included.unwrap_or(MAIN), |name| name);
        self.work.add(name.len(), at)?;
        let string = format!("\"{}\"", name.replace('\\', r"\\").replace('"', r#"\""#));
        Ok(self.token(PpTokenKind::String, &string, at))
    }

    fn has_include(&mut self, at: PpToken, is_next: bool) -> Result<PpToken> {
        // Asking the file system costs about as much as copying this many tokens.
        self.work.add(200, at)?;
        let (arguments, _) = self.arguments(at, 1, false)?;
        let header = self.header(&arguments[0], at)?;
        Ok(self.number(self.find(&header, is_next).is_some().into(), at))
    }

    /// `is_known` gets the name without underscores around it.
    fn has(&mut self, at: PpToken, is_known: fn(&str) -> bool) -> Result<PpToken> {
        match self.arguments(at, 1, false)?.0[0].last() {
            Some(&name) if name.kind == PpTokenKind::Name => {
                self.work.add(self.symbols[name].len(), at)?;
                Ok(self.number(is_known(self.symbols[name].trim_matches('_')).into(), at))
            }
            _ => error(at, format!("`{}` needs a name in brackets", &self.symbols[at])),
        }
    }
}
