-- Helpers that every relation may use.
create macro slug(name) as
    trim(regexp_replace(lower(name), '[^a-z0-9]+', '-', 'g'), '-');

-- Labels and resources spell 1g.10gb+me as 1g.10gb.me.
create macro profile_name(suffix) as replace(suffix, 'gb.', 'gb+');

-- Zero means unknown in labels, and a count too large to be real would overflow later sums.
create macro positive(text) as
    case when try_cast(text as int) between 1 and 9999999 then try_cast(text as int) end;

-- The groups of profile_pattern() are: compute share, parent, compute, memory and variant.
create macro profile_memory_gb(name) as positive(regexp_extract(name, profile_pattern(), 4));

-- All that a profile's name says but its memory.
create macro profile_cut(name) as regexp_replace(name, profile_pattern(), '\1c\3g\5');

create macro divide_up(dividend, divisor) as (dividend + divisor - 1) // divisor;

create macro part(text, pattern) as nullif(regexp_extract(text, pattern, 1), '');

create macro warning(code, message) as { 'code': code, 'severity': 'warning', 'message': message };

create macro note(code, message) as { 'code': code, 'severity': 'note', 'message': message };

-- A cast alone would also take 1e3 and 1.5.
create macro whole_number(text) as try_cast(part(text, '^([+-]?\d+)$') as bigint);

create macro tolerates(tolerations, taint_key, taint_value, taint_effect) as len([
    given for given in tolerations
    if given.key in ('', taint_key) and given.effect in ('', taint_effect)
        and (given.operator = 'Exists' or given.value = taint_value)
]) > 0;

create macro usable(amount, is_ready, is_cordoned) as
    if(is_ready and not is_cordoned, greatest(amount, 0), 0);

-- An aggregate.
create macro sorted_set(item) as list_sort(list_distinct(list(item)));

create macro number_of(number, noun) as
    format('{:,} {}{}', number::hugeint::bigint, noun, if(number = 1, '', 's'));

-- Of so many names, only the first three need be given.
create macro first_of(total, names) as concat(
    array_to_string(names[:3], ', '),
    case when total > 3 then format(' and {:,} more', total::bigint - 3) end
);

create macro some_of(names) as first_of(len(names), names);

create macro nodes_counted(total, names) as
    if(total = 1, names[1], format('{} ({})', number_of(total, 'node'), first_of(total, names)));

create macro nodes_named(names) as nodes_counted(len(names), names);

-- A cause names at most this many objects of a kind.
create macro named(of_kind, in_namespace, names) as [
    { 'kind': of_kind, 'namespace': in_namespace::varchar, 'name': each_name } for each_name in names[:200]
];

create macro plain(number) as regexp_replace(round(number, 2)::varchar, '\.0+$', '');

create macro quantity(resource, number) as case
    when resource = 'cpu' then plain(number / 1000) || ' cpu'
    when regexp_matches(resource, '^(memory|ephemeral-storage|hugepages-.*)$')
        then format('{}Gi {}', plain(number / (1 << 30)), resource)
    else format('{} {}', number::varchar, resource)
end;

create macro listed(texts, word) as
    concat_ws(format(' {} ', word), nullif(array_to_string(texts[:-2], ', '), ''), texts[-1]);

create macro bare_quantity(resource, number) as split_part(quantity(resource, number), ' ', 1);

create macro sentence(text) as upper(text[1]) || text[2:];

create macro the_dump() as
    'kubectl get nodes,pods,jobs,replicasets,daemonsets,events -A -o json > dump.json';
