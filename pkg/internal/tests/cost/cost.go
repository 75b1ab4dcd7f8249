// Package cost prices counted AWS usage, for tests and benchmarks. Prices are us-east-1's, on demand, with no free tier.
package cost

import (
	"slices"
	"strings"
	"time"
)

// Usage counts what AWS bills.
type Usage struct {
	// Requests are API Gateway's, and Transitions Step Functions'.
	Requests, Transitions int
	Invocations           int
	GBSeconds             float64
	ReadUnits, WriteUnits int
	// BlobWrites includes listings, which cost the same.
	BlobReads, BlobWrites int
}

// logBytes is allowed for each invocation: its own line and Lambda's three.
const logBytes = 1000

// Invoke counts a Lambda invocation.
func (u *Usage) Invoke(memoryMB int, d time.Duration) {
	u.Invocations++
	u.GBSeconds += float64(memoryMB) / 1024 * d.Seconds()
}

// ReadRecords counts one strongly consistent read of so many bytes.
func (u *Usage) ReadRecords(size int) { u.ReadUnits += units(size, 4096) }

// WriteRecords counts one commit of records of these sizes. More than one is a transaction, which costs double.
func (u *Usage) WriteRecords(sizes ...int) {
	for _, size := range sizes {
		u.WriteUnits += units(size, 1024) * min(len(sizes), 2)
	}
}

func units(size, unit int) int { return max(1, (size+unit-1)/unit) }

// Dollars returns the price of u on arm64.
func (u Usage) Dollars() float64 {
	perMillion := 3.50*float64(u.Requests) + 25*float64(u.Transitions) +
		(0.20+0.50*logBytes/1000)*float64(u.Invocations) + 13.3334*u.GBSeconds +
		0.125*float64(u.ReadUnits) + 0.625*float64(u.WriteUnits) + 0.40*float64(u.BlobReads) + 5*float64(u.BlobWrites)
	return perMillion / 1e6
}

// Monthly returns what a resource of a CloudFormation type costs just by existing, if that is known.
func Monthly(kind string) (dollars float64, known bool) {
	fixed := map[string]float64{"AWS::CloudWatch::Alarm": 0.10, "AWS::CloudWatch::Dashboard": 3, "AWS::SecretsManager::Secret": 0.40}
	if dollars, known = fixed[kind]; known {
		return dollars, true
	}
	byUse := []string{"ApiGateway", "CDK", "DynamoDB", "Events", "IAM", "Lambda", "Logs", "S3", "Scheduler", "SNS", "SQS", "StepFunctions"}
	return 0, slices.Contains(byUse, strings.Split(kind, "::")[1])
}
