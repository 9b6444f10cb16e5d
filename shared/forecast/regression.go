package forecast

import "math"

type example struct {
	signals signals
	outcome float64
}

// fitWeights is a ridge regression that is drawn toward the prior. It reweights
// the examples by how badly they fit, so that a few wild ones cannot steer it.
func fitWeights(examples []example, prior signals) signals {
	const (
		rounds = 3
		// priorExamples is how many examples the prior is worth.
		priorExamples = 5
		minTolerance  = 0.01
	)
	misses := make([]float64, len(examples))
	for i, e := range examples {
		misses[i] = math.Abs(e.outcome - e.signals.dot(prior))
	}
	// An example that misses by this much counts half.
	tolerance := max(2*quantile(misses, 0.5), minTolerance)
	pull := priorExamples * tolerance * tolerance

	weights := prior
	for range rounds {
		var system equations
		for i := range prior {
			system.left[i][i], system.right[i] = pull, pull*prior[i]
		}
		for _, e := range examples {
			far := (e.outcome - e.signals.dot(weights)) / tolerance
			system.add(&e, 1/(1+far*far))
		}
		weights = system.solve()
	}
	return weights
}

// equations are the normal equations of a least-squares fit.
type equations struct {
	left  [len(signals{})]signals
	right signals
}

func (q *equations) add(e *example, weight float64) {
	for i, s := range e.signals {
		s *= weight
		for j := range e.signals {
			q.left[i][j] += s * e.signals[j]
		}
		q.right[i] += s * e.outcome
	}
}

// solve eliminates without pivoting, which the ridge makes safe.
func (q *equations) solve() (weights signals) {
	for i := range q.left {
		for j := range q.left {
			if j == i {
				continue
			}
			factor := q.left[j][i] / q.left[i][i]
			for k := range q.left[j] {
				q.left[j][k] -= factor * q.left[i][k]
			}
			q.right[j] -= factor * q.right[i]
		}
	}
	for i := range weights {
		weights[i] = q.right[i] / q.left[i][i]
	}
	return weights
}
