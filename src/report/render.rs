//! Fills in a template.

/// What a `repro.c` is made of.
const PARTS: [(&str, &str); 5] = [
    ("threads.c", include_str!("templates/threads.c")),
    ("opening.c", include_str!("templates/opening.c")),
    ("device.c", include_str!("templates/device.c")),
    ("main.c", include_str!("templates/main.c")),
    ("attempts.c", include_str!("templates/attempts.c")),
];

/// Values go into a template as they are: each caller has already made them safe for their place.
pub(super) fn render(template: &str, values: minijinja::Value) -> anyhow::Result<String> {
    let mut environment = minijinja::Environment::new();
    environment.set_trim_blocks(true);
    environment.set_lstrip_blocks(true);
    environment.set_keep_trailing_newline(true);
    environment.set_undefined_behavior(minijinja::UndefinedBehavior::Strict);
    for (name, part) in PARTS {
        environment.add_template(name, part)?;
    }
    Ok(environment.render_str(template, values)?)
}
