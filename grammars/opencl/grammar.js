// OpenCL C 1.2 to 3.0, as an extension of tree-sitter-c. Run scripts/grammar after a change.

const C = require('tree-sitter-c/grammar');

const SCALARS = ['char', 'uchar', 'short', 'ushort', 'int', 'uint', 'long', 'ulong', 'half', 'float', 'double'];
const IMAGES = [
  '1d', '1d_array', '1d_buffer', '2d', '2d_array', '2d_depth', '2d_array_depth', '3d',
  '2d_msaa', '2d_array_msaa', '2d_msaa_depth', '2d_array_msaa_depth',
];
const ATOMICS = ['int', 'uint', 'long', 'ulong', 'float', 'double', 'flag', 'intptr_t', 'uintptr_t', 'size_t', 'ptrdiff_t'];

// Rules of tree-sitter-c that exist for other dialects or for unexpanded macros. Here they only misread.
const FOREIGN = [
  '_old_style_function_definition', 'linkage_specification', 'macro_type_specifier', 'preproc_call',
  'seh_try_statement', 'seh_leave_statement', '_top_level_statement',
];

const withUnderscores = (...words) => words.flatMap(word => [word, `__${word}`]);
const listOf = rule => seq(rule, repeat(seq(',', rule)));
const native = rule => choice(...rule.members.filter(member => !FOREIGN.includes((member.content ?? member).name)));

module.exports = grammar(C, {
  name: 'opencl',

  // A pragma may stand anywhere, even between a loop and its body.
  extras: ($, inherited) => [...inherited, $.directive],

  conflicts: $ => [
    [$.type_specifier, $._declarator],
    [$.type_specifier, $.expression],
    [$.type_specifier, $.sized_type_specifier],
    [$.sized_type_specifier],
    [$.attributed_statement],
    [$._declaration_modifiers, $.attributed_statement],
    [$.enum_specifier],
    [$._block_item, $.statement],
    [$.type_qualifier, $.extension_expression],
    [$.type_specifier, $.vector_literal],
  ],

  rules: {
    _top_level_item: ($, inherited) => choice(
      ...native(inherited).members.filter(member => member.name !== 'attributed_statement'),
      alias(';', $.empty_declaration),
    ),
    _block_item: ($, inherited) => choice(
      ...native(inherited).members.filter(member => member.name !== 'function_definition'),
    ),
    _non_case_statement: (_, inherited) => native(inherited),
    _field_declaration_list_item: (_, inherited) => native(inherited),
    _empty_declaration: $ => $.empty_declaration,
    empty_declaration: $ => seq($._declaration_specifiers, ';'),
    directive: _ => token(seq('#', /[ \t]*(pragma|line|error|warning|undef|[0-9])(\\\r?\n|[^\n])*/)),

    type_specifier: ($, inherited) => choice(...native(inherited).members, $.vector_type, $.typeof_specifier),
    primitive_type: _ => token(choice(
      ...SCALARS.filter(name => name !== 'short' && name !== 'long'),
      ...IMAGES.map(shape => `image${shape}_t`),
      ...ATOMICS.map(name => `atomic_${name}`),
      'void', 'bool', 'size_t', 'ptrdiff_t', 'intptr_t', 'uintptr_t',
      'sampler_t', 'event_t', 'queue_t', 'ndrange_t', 'clk_event_t', 'reserve_id_t', 'cl_mem_fence_flags',
    )),
    // Keywords, and not one token: a token that is added here loses to `identifier`.
    vector_type: _ => choice(...SCALARS.flatMap(scalar => [2, 3, 4, 8, 16].map(lanes => `${scalar}${lanes}`))),
    typeof_specifier: $ => seq(choice('__typeof__', '__typeof'), '(', choice($.expression, $.type_descriptor), ')'),

    storage_class_specifier: (_, inherited) => choice(inherited, ...withUnderscores('kernel')),
    type_qualifier: (_, inherited) => choice(
      inherited,
      ...withUnderscores('global', 'local', 'constant', 'private', 'read_only', 'write_only', 'read_write'),
      '__generic', '__const', '__const__', '__restrict', '__volatile', '__volatile__',
    ),
    // `pipe` and `generic` are ordinary names before OpenCL C 2.0, so they are keywords only here.
    parameter_declaration: $ => seq(
      repeat($._declaration_modifiers),
      optional(choice('pipe', 'generic')),
      field('type', $.type_specifier),
      repeat($._declaration_modifiers),
      optional(field('declarator', choice($._declarator, $._abstract_declarator))),
    ),

    // GNU attributes, wherever clang takes them.
    attribute_declaration: $ => prec(1, $.attribute_specifier),
    attribute_specifier: $ => seq(choice('__attribute__', '__attribute'), $._balanced),
    _balanced: $ => seq('(', repeat(choice($._balanced, $.string_literal, /[^()"\s]+/)), ')'),
    _declaration_modifiers: $ => choice($.storage_class_specifier, $.type_qualifier, $.attribute_declaration),
    _type_definition_type: $ => $._declaration_specifiers,
    type_definition: $ => seq(
      optional('__extension__'), 'typedef', $._type_definition_type, $._type_definition_declarators, ';',
    ),
    field_declaration: $ => seq($._declaration_specifiers, optional($._field_declaration_declarator), ';'),
    union_specifier: ($, inherited) => prec.right(seq(
      'union', optional($.attribute_specifier), ...inherited.content.members.slice(2),
    )),
    pointer_declarator: $ => prec.dynamic(1, prec.right(seq(
      choice('*', '^'), repeat($.type_qualifier), repeat($.attribute_declaration), field('declarator', $._declarator),
    ))),
    abstract_pointer_declarator: $ => prec.dynamic(1, prec.right(seq(
      '*', repeat($.type_qualifier), field('declarator', optional($._abstract_declarator)),
    ))),
    ms_pointer_modifier: $ => $.ms_unaligned_ptr_modifier,
    function_declarator: $ => prec(1, seq(field('declarator', $._declarator), field('parameters', $.parameter_list))),
    declaration: $ => seq(
      $._declaration_specifiers, listOf(field('declarator', choice($._declarator, $.init_declarator))), ';',
    ),

    // A label is a statement of its own, so that a switch's body is a flat list.
    case_statement: $ => seq(choice(seq('case', field('value', $.expression)), 'default'), ':'),
    switch_statement: $ => seq('switch', field('condition', $.parenthesized_expression), field('body', $.statement)),

    _expression_not_binary: ($, inherited) => choice(inherited, $.vector_literal, $.block_literal, $.type_call),
    vector_literal: $ => prec.dynamic(2, seq(
      '(', repeat($.type_qualifier), field('type', $.vector_type), ')', field('arguments', $.argument_list),
    )),
    block_literal: $ => seq('^', optional($.type_specifier), optional($.parameter_list), $.compound_statement),
    type_call: $ => seq(
      choice('vec_step', '__builtin_astype', '__builtin_convertvector', '__builtin_offsetof'), $._balanced,
    ),
    concatenated_string: $ => prec.right(seq($.string_literal, repeat1($.string_literal))),

    // C's "preprocessing number": it covers the `h` suffix, and leaves the sign to the unary operator.
    number_literal: _ => /\.?[0-9]([eEpP][-+]|[0-9A-Za-z_.])*/,
  },
});
