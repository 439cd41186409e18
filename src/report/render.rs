//! Fills in a template.

/// Values go into a template as they are: each caller has already made them safe for their place.
pub(super) fn render(template: &str, values: minijinja::Value) -> anyhow::Result<String> {
    let mut environment = minijinja::Environment::new();
    environment.set_trim_blocks(true);
    environment.set_lstrip_blocks(true);
    environment.set_keep_trailing_newline(true);
    environment.set_undefined_behavior(minijinja::UndefinedBehavior::Strict);
    Ok(environment.render_str(template, values)?)
}
