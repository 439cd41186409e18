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
  'seh_try_statement', 'seh_leave_statement', '_top_level_statement', 'offsetof_expression',
];

// Some of tree-sitter-c's precedences.
const [C_CAST, C_UNARY, C_SUBSCRIPT] = [12, 14, 17];

const withUnderscores = (...words) => words.flatMap(word => [word, `__${word}`]);
const listOf = rule => seq(rule, repeat(seq(',', rule)));
const native = rule => choice(...rule.members.filter(member => !FOREIGN.includes((member.content ?? member).name)));
// Attributes after the braces are the type's; after a bare tag they are the declaration's.
const tagged = ($, keyword, members) => prec.right(seq(keyword, repeat($.attribute_specifier), choice(
  field('name', $._type_identifier),
  seq(optional(field('name', $._type_identifier)), field('body', members), optional($._trailing_attributes)),
)));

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
    [$._block_item, $.statement],
    [$.type_specifier, $.vector_literal],
  ],

  rules: {
    _top_level_item: ($, inherited) => choice(
      ...native(inherited).members.filter(member => member.name !== 'attributed_statement'),
      alias(';', $.empty_declaration),
      $.static_assertion,
    ),
    _block_item: ($, inherited) => choice(
      ...native(inherited).members.filter(member => member.name !== 'function_definition'),
      $.static_assertion,
    ),
    _non_case_statement: (_, inherited) => native(inherited),
    _field_declaration_list_item: ($, inherited) => choice(native(inherited), $.static_assertion, ';'),
    _empty_declaration: $ => $.empty_declaration,
    empty_declaration: $ => seq($._declaration_specifiers, ';'),
    static_assertion: $ => seq(
      '_Static_assert', '(', field('size', $.expression), optional(seq(',', $._string)), ')', ';',
    ),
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
    typeof_specifier: $ => seq(choice('typeof', '__typeof__', '__typeof'), '(', $._expression_or_type, ')'),
    _expression_or_type: $ => choice(prec.dynamic(1, $.expression), $.type_descriptor),

    storage_class_specifier: ($, inherited) => choice(
      inherited, ...withUnderscores('kernel'), seq(choice(...withUnderscores('kernel_exec')), $._balanced),
    ),
    _balanced: $ => seq('(', repeat(choice($._balanced, /[^()\s]+/)), ')'),
    type_qualifier: _ => choice(
      ...withUnderscores('global', 'local', 'constant', 'private', 'generic', 'read_only', 'write_only', 'read_write'),
      ...['const', 'volatile', 'restrict'].flatMap(word => [word, `__${word}`, `__${word}__`]),
      '__extension__', '_Atomic', '_Noreturn', '_Nonnull',
    ),
    // `pipe` is an ordinary name before OpenCL C 2.0, so it is a keyword only here.
    parameter_declaration: $ => seq(
      repeat($._declaration_modifiers),
      optional('pipe'),
      field('type', $.type_specifier),
      repeat($._declaration_modifiers),
      optional(field('declarator', choice($._declarator, $._abstract_declarator))),
    ),

    // GNU attributes, wherever clang takes them.
    attribute_declaration: $ => prec(1, $.attribute_specifier),
    attribute_specifier: $ => choice(
      seq(choice('__attribute__', '__attribute'), '(', '(', listOf(optional($._attribute)), ')', ')'),
      seq(alias('_Alignas', $.identifier), $._attribute_arguments),
    ),
    _attribute: $ => seq($.identifier, optional($._attribute_arguments)),
    _attribute_arguments: $ => seq('(', optional(listOf(field('parameter', $._expression_or_type))), ')'),
    _declaration_modifiers: $ => choice($.storage_class_specifier, $.type_qualifier, $.attribute_declaration),
    type_definition: $ => seq(
      choice(
        seq(repeat($._declaration_modifiers), 'typedef', $._declaration_specifiers),
        seq($._declaration_specifiers, 'typedef'),
      ),
      $._type_definition_declarators, ';',
    ),
    field_declaration: $ => seq($._declaration_specifiers, optional($._field_declaration_declarator), ';'),
    _trailing_attributes: $ => prec.right(2, seq($.attribute_specifier, optional($._trailing_attributes))),
    struct_specifier: $ => tagged($, 'struct', $.field_declaration_list),
    union_specifier: $ => tagged($, 'union', $.field_declaration_list),
    enum_specifier: $ => tagged($, 'enum', $.enumerator_list),
    enumerator: $ => seq(
      field('name', $.identifier), repeat($.attribute_specifier), optional(seq('=', field('value', $.expression))),
    ),
    pointer_declarator: $ => prec.dynamic(1, prec.right(seq(
      choice('*', '^'), repeat($.type_qualifier), repeat(seq($.attribute_declaration, repeat($.type_qualifier))),
      field('declarator', $._declarator),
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
    case_statement: $ => seq(
      choice(seq('case', field('value', $.expression), optional(seq('...', field('right', $.expression)))), 'default'),
      ':',
    ),
    switch_statement: $ => seq('switch', field('condition', $.parenthesized_expression), field('body', $.statement)),

    _expression_not_binary: ($, inherited) => choice(
      ...native(inherited).members,
      $.vector_literal, $.block_literal, $.type_query, $.reinterpretation, $.vector_conversion,
    ),
    subscript_expression: $ => prec(C_SUBSCRIPT, seq(
      field('argument', $.expression), '[', field('index', choice($.expression, $.comma_expression)), ']',
    )),
    // tree-sitter-c reads `-x++` as `(-x)++`.
    update_expression: $ => {
      const [operator, argument] = [field('operator', choice('--', '++')), field('argument', $.expression)];
      return choice(prec.right(C_UNARY, seq(operator, argument)), prec(C_SUBSCRIPT, seq(argument, operator)));
    },
    extension_expression: $ => prec(C_CAST, seq('__extension__', $.expression)),
    vector_literal: $ => prec.dynamic(2, seq(
      '(', repeat($.type_qualifier), field('type', $.vector_type), ')', field('arguments', $.argument_list),
    )),
    block_literal: $ => seq('^', optional($.type_specifier), optional($.parameter_list), $.compound_statement),
    alignof_expression: $ => seq(
      choice('_Alignof', '__alignof__', '__alignof', 'vec_step'), '(', field('value', $._expression_or_type), ')',
    ),
    type_query: $ => choice(
      seq('__builtin_types_compatible_p', '(', listOf(field('type', $.type_descriptor)), ')'),
      seq(
        '__builtin_offsetof', '(', field('type', $.type_descriptor), ',', field('field', $._field_identifier),
        repeat(choice($.field_designator, $.subscript_designator)), ')',
      ),
    ),
    reinterpretation: $ => seq('__builtin_astype', $._value_and_type),
    vector_conversion: $ => seq('__builtin_convertvector', $._value_and_type),
    _value_and_type: $ => seq('(', field('argument', $.expression), ',', field('type', $.type_descriptor), ')'),
    gnu_asm_qualifier: (_, inherited) => choice(inherited, '__volatile'),
    true: _ => 'true',
    false: _ => 'false',
    null: _ => 'NULL',
    concatenated_string: $ => prec.right(seq($.string_literal, repeat1($.string_literal))),

    // C's "preprocessing number": it covers the `h` suffix, and leaves the sign to the unary operator.
    number_literal: _ => /\.?[0-9]([eEpP][-+]|[0-9A-Za-z_.])*/,
  },
});
