-- One row per subject and proxy where it lacks only cards that other pods hold.
-- Subjects that the same pods are in the way of share a `crowd`, which is the first of them.
with held as (
    select subject, proxy, code, unit, wanted, free, wanted <= due and is_hopeless is not true as would_do
    from (select distinct subject, ask, proxy, code from blocked where code in ('cards-held', 'sharing', 'device-claim'))
    inner join candidates using (ask, proxy)
    left join (select ask, node as proxy, is_hopeless from share_fits) using (ask, proxy)
),

alike as (
    select subject, min(subject) over (partition by seen, family, controller, created, state = 'rejected') as crowd
    from (
        select subject, list_sort(list((proxy, code, unit, wanted, free, would_do))) as seen from held group by subject
    )
    inner join src_subjects using (subject)
)

select * from held inner join alike using (subject)
