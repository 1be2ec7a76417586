-- One row per subject and cause, the one to act on first. A subject that nothing explains gets
-- `unknown`, unless it has not been submitted or has only just been.
with unexplained as (
    select
        subject,
        'unknown' as code,
        'observed' as basis,
        (not has_candidates or ask is null or not has_usage or not sees_all_nodes)
            and not (is_queued is true and state = 'unmade') as is_blind,
        concat_ws(' ', case
            when is_queued and (state = 'unmade' or has_room) then concat(
                'By the objects its queue has room for it', if(has_room, ', and its pods would fit', ''),
                '. So the refusal is stale, or comes from a setting that is not captured, or a bug.'
            )
            when state = 'unmade' and not is_blind
                then 'Its pods have not been made, and no quota, Event or condition says why.'
            when is_blind then concat(
                'The input does not settle it, since it does not show ',
                listed([gap for gap in [
                    case when ask is null then 'what the pod asks for' end,
                    case when not sees_all_nodes then 'all the nodes' end,
                    case when not has_usage then 'what runs on the nodes' end,
                    case when sees_all_nodes and has_usage and ask is not null then 'the nodes that would do' end
                ] if gap is not null], 'or'),
                '.'
            )
            else concat(
                format('By the objects it fits on {}: ', roomy_nodes),
                'cards, other resources, taints, selectors, ports, affinity and volumes were checked. ',
                case
                    when open_points <> []
                        then format('What was not judged is: {}.', array_to_string(open_points, ', '))
                    when queue is not null then format('The input does not show its {} queue.', queue)
                    else 'So the refusal is stale, or comes from an extender, a plugin or a bug.'
                end
            )
        end, 'The scheduler said: ' || words || '.') as summary,
        case
            when is_blind then 'Give `why` this dump, or run it on the cluster itself.'
            when state = 'unmade' then 'An Event lasts an hour, so look for a new one.'
            else 'Read what its scheduler said, and try the case with `ghostgpu replay`.'
        end as advice,
        if(is_blind, the_dump(), 'kubectl describe -n <namespace> pod/<pod>') as command
    from verdicts
    cross join src_settings
    anti join causes_by_subject using (subject)
    where not (has_room and (state = 'asked' or (is_fresh and not is_answered)))
)

select
    found.* exclude (is_first, is_last) replace (coalesce(found.gate, codes.gate) as gate),
    case when is_last then 39 when is_first then least(rank, 5 + rank / 100) else rank end as rank
from (
    from causes_by_subject
    union all by name
    select * exclude (is_blind) from unexplained
) as found
inner join cause_codes as codes using (code)
order by subject, rank, summary
