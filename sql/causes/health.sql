-- The nodes that would do are unwell, or some of their cards are.
with unwell as (
    select
        subject,
        code,
        max(basis) as basis,
        sorted_set(name) as names,
        nullif(sorted_set(if(regexp_matches(detail, '/(not-ready|unreachable)'), null, detail)), [])
            as details,
        sum(due) filter (detail is null) as due,
        sum(offered) filter (detail is null) as offered,
        min(unit) as unit
    from blocked
    left join (select ask, proxy, due, offered, unit from candidates) using (ask, proxy)
    inner join like_nodes using (proxy)
    where code in ('unhealthy-cards', 'node-not-ready')
    group by subject, code
)

select
    subject,
    code,
    basis,
    case
        when code = 'node-not-ready' then format(
            '{} would do, but {} {}.',
            nodes_named(names),
            if(len(names) = 1, 'is', 'are'),
            array_to_string([if(d = 'NotReady', d, 'tainted ' || d) for d in coalesce(details, ['NotReady'])], ' or ')
        )
        else concat_ws(
            ' ',
            case when due is not null then format(
                '{} of the {} {} on {} can be allocated: {} are unhealthy, or have dropped out.',
                if(offered = 0, 'None', 'Only ' || offered), due::varchar, unit, nodes_named(names),
                if(offered = 0, 'they', 'the rest')
            ) end,
            case when details is not null
                then format('The taint {} marks the cards of {} as unwell.', some_of(details), nodes_named(names))
            end
        )
    end as summary,
    named('Node', null, names) as objects,
    if(
        code = 'node-not-ready',
        'Read the node''s conditions.',
        'Look for Xid errors in the node''s kernel log and in its device plugin''s log.'
    ) as advice,
    'kubectl describe node/' || names[1] as command
from unwell
