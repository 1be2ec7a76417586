-- A queue holds the workload, or its pods cannot start together.
with held as (
    select * from src_holds
    qualify row_number() over (partition by subject, code order by is_soft, place) = 1
),

roomy as (
    select subject
    from verdicts
    left join src_gangs using (gang)
    left join (select ask, sum(copies) as copies from fit_verdicts group by ask) using (ask)
    where has_room and coalesce(fits and fits_within, copies >= pods)
),

reported as (
    select subject, text, case
        when meaning like 'queue-%' or meaning = 'topology' then meaning
        when meaning in ('gang-partly', 'gang-incomplete') then 'gang'
        when meaning = 'gang-not-ready' and whole_number(names[1]) < whole_number(names[2]) then 'gang'
    end as code
    from src_said
    semi join (select subject from verdicts where is_queued is not true) using (subject)
    where is_verdict and code is not null
)

select
    subject,
    code,
    'observed' as basis,
    concat(summary, case when code like 'queue-%' and subject in (from roomy) then ' Its pods would fit.' end)
        as summary,
    objects,
    case code
        when 'queue-missing' then 'Name a queue that exists, or create this one.'
        when 'queue-order' then 'Get that workload admitted or withdrawn, or give this one a higher priority.'
        when 'admission-check' then 'See what the check''s controller says.'
        when 'gang' then 'See why the other pods are not made, or lower the minimum.'
        when 'queue-full' then 'Wait for a holder to end, or stop one.'
        when 'queue-too-small' then 'Ask for less, or use a larger queue.'
        else 'Mend the queue or the workload, so that they match.'
    end as advice,
    'kubectl describe -n <namespace> ' || case program
        when 'kueue' then 'workloads.kueue.x-k8s.io'
        when 'volcano' then 'podgroups.scheduling.volcano.sh'
        else 'podgroups.scheduling.run.ai'
    end as command,
    not is_soft as is_first,
    is_soft as is_last
from held

union all by name

select
    subject,
    code,
    'observed' as basis,
    case
        when code = 'topology' then format(
            'Its {} {}must share one {}, and the roomiest has room for {}.',
            number_of(together, 'pod'), if(fits, 'would fit, but ', ''), level, most_within
        )
        when room < together
            then format('Its {} pods must start together, and there is room for only {}.', together, room)
        else format('Its {} pods must start together. Each would fit, but not all at once.', together)
    end as summary,
    if(code = 'gang', 'Free more cards, or lower the minimum.', 'Free one such domain, or only prefer it.')
        as advice
from verdicts
inner join src_gangs using (gang)
inner join (values ('topology'), ('gang')) as codes (code) on not if(code = 'gang', fits, fits_within)
where has_room

union all by name

select
    subject,
    code,
    'reported' as basis,
    format('Its queueing program says: {}. The input does not show its queues.', max(text)) as summary,
    'Run `why` on the cluster itself, with the role that `ghostgpu rbac --workloads` prints.' as advice,
    true as is_first
from reported
group by subject, code
